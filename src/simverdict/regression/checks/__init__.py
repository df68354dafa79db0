"""Checks of whether the assumptions of a fit hold."""
