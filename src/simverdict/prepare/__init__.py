"""Making the observations and the runs comparable: `steps` holds the order, and the other folders the arithmetic."""
