"""Forecasts in any layout, as values in *slots*: one for each pair of a start and a lead."""
