"""Example studies, written with their data."""
