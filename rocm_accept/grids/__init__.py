"""A matrix of ordinary runs, and any tree of runs folded into one table."""
