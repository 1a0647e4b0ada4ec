"""Checking a bundle: a module for each kind, which its result's class names."""
