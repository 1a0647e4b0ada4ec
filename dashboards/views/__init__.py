"""A module for each page: `show` draws it, and `suits` says which studies it can show."""
