"""Things that learn, and the claims about them. `boundlab` has the public names."""
