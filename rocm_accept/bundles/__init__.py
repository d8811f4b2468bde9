"""What a machine with no internet needs, in one folder."""
