"""A classifier with random weights, from a table's rows to their labels: predicting and scoring."""
