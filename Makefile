PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-clusters quick lint benchmark-rivals

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Boundlab needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/boundlab grid e1 --scale laptop --data digits
	$(BIN)/boundlab report e1 --scale laptop

test: install
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder -m "not clusters"

test-clusters: install
	$(BIN)/python -m pytest -m clusters

quick: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow and not clusters"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-rivals: install
	$(BIN)/python -m pip install --quiet --no-deps bayesian-torch==0.5.0 gpboost==1.8.0 mapie==1.6.0
