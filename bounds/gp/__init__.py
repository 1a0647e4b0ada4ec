"""Bounds on a Gaussian process's log marginal likelihood, as pure functions of tensors.

Notation: K is the n x n covariance of the targets, noise included; e is the targets less their mean;
Q = FF' + noise I is the Nystrom approximation, which lies below K; R = K - FF' is what it leaves out.
"""
