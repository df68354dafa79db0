"""What the ranking says of the runs' parameters, and which values to try next."""
