"""Matching a run's axes and labels with the observed ones, and taking its values there."""
