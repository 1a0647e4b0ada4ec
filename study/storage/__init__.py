"""The output folder: its stored stages and its ledgers."""
