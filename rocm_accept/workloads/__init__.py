"""What to run: one YAML file for each workload."""
