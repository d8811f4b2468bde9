"""MLPerf training and HPC logs: their samples, and their compliance with the official rule files."""
