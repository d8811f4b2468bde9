"""Text to samples to findings. Pure: no process, network or clock."""
