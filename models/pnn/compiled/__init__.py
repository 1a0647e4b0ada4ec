"""Training on a CPU in C: the whole step of a dense network, and the slowest part of CNN4's."""
