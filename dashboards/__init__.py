"""Pages that show studies. They only read."""
