"""Tables as numbers: column types, preprocessing, splits, and signs of dependent rows."""
