"""Where cells and stations lie, and moving values from one grid to another."""
