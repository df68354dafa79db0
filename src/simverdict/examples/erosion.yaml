# A demonstration, not a piece of geology. The observations are real: elevations around the Jacksboro fault, Tennessee,
# from the Matplotlib project's sample data (jacksboro_fault_dem.npz). The 36 runs come from a toy erosion model that
# starts from a copy of those elevations with its valleys half filled and random roughness added.
#
# Paths are relative to this file. Only `observed` and `simulations` are needed.

observed: {path: data/jacksboro.asc, units: m}
simulations: data/runs/*.asc

# A row for each run. The report gives each parameter's range among the tied runs.
parameters: data/parameters.csv

# Scored and shown, but not ranked: did the model improve on where it started?
references: data/starting_surface.asc

validity: Elevation is what an erosion model predicts, and every run covers the same ground as the survey.

# Other settings, at their defaults:
# compare: auto       # grids are paired cell by cell; `distribution` ignores where each value is
# transform: auto     # or none, sqrt, log, boxcox, yeojohnson
# rank_by: auto       # paired: rmse, mae, kge, regression_aic; distributions: cramer, aic
# confidence: 0.95
# min_coverage: 1     # lower it to rank runs that lack some points, on the points that all share
