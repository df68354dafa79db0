"""Grids that are too large to hold: a fixed sample of their points is kept, and the rest is read in slabs."""
