"""Claims about a predictor that has not learnt from the rows. None of this needs torch."""
