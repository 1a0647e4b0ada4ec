"""Measurements behind the docs. They need Linux, and are no part of the installed package."""
