"""What `study.regress` does once its table is read."""
