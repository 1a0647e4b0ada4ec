"""Probabilistic neural networks: an ordinary `nn.Module`, plus a Gaussian over its parameters."""
