"""Times single operators, and keeps a timing only if the answer was right."""
