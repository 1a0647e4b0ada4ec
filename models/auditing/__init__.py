"""Claims about any model, from its answers on rows that it has not seen."""
