"""The software under test, and how to start a program in it."""
