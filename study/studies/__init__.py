"""The built-in studies' files, and the command that keeps house among those that have run."""
