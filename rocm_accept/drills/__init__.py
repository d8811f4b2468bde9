"""Runs the known answers over injected faults, to show that the checks can fail."""
