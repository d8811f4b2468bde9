"""A judged run, rendered for people and programs."""
