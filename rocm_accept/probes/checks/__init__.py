"""What `examine` asks of a host, a module for each subject."""
