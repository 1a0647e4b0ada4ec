"""A training step in C, for dense networks on a CPU."""
