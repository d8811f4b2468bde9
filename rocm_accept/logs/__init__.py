"""Logs made anywhere: opening them, and printing their verdicts and samples."""
