"""From lined-up runs to a ranking and a verdict: the path that the API and the workflow share."""
