"""Parameter values to run next."""
