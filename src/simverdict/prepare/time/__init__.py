"""Steps along time: aggregating, choosing periods and months, and anomalies."""
