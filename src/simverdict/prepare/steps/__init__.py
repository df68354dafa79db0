"""The one ordered list of steps that prepares the observations and the runs, and what carries it out."""
