"""Gaussian-process regression. Only `GPRegressor` is public. The notation is that of `bounds/gp`."""
