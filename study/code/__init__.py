"""The user's own code: finding it, hashing it, and running it on any node."""
