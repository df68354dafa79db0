"""What the values are: their units, their sense, angles, and derived quantities."""
