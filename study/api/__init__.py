"""Starting a study, from the command line or from Python."""
