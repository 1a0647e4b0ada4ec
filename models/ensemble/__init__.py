"""A certified classifier with no tuning: a stochastic vote among members that learn from prior rows alone."""
