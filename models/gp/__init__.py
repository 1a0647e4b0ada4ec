"""Gaussian-process regression. Only `models.GPRegressor` is public; the notation is that of `bounds.gp`."""
