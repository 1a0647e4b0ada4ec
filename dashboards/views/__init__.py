"""A module for each page: its `TITLE`, whether it `suits` a study, and `show`, which draws it."""
