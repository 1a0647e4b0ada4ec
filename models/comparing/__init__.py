"""Which of some models is better, from their answers on the same rows."""
