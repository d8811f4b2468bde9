"""Data sets: fetched once or taken from a folder, unpacked into a cache, and known by their content."""
