"""The settings of a study, defined once."""
