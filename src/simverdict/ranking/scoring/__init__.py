"""Scoring each run by itself, on each group of a target's points."""
