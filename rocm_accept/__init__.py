"""Acceptance tests for AMD GPU machines and their drivers."""

__version__ = "0.1.0"
