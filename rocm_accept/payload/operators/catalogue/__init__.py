"""Every module here is loaded, and declares operators."""
