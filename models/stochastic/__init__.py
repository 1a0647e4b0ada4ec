"""A classifier with random weights: drawing them, predicting, and scoring."""
