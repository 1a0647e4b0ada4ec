"""Holding a bundle's claims against file after file, with one chance of a false alarm for them all."""
