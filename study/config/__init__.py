"""What the user declares: study files, the studies that they need, and the user's own code."""
