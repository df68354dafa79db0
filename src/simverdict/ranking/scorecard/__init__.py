"""Comparing the scored runs: shared points, the order, ties and the result tables."""
