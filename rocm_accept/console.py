"""Results go to standard output, progress to standard error. Neither reads markup in the text that it is given."""

from rich.console import Console

results = Console(markup=False, emoji=False, highlight=False)
progress = Console(stderr=True, markup=False, emoji=False, highlight=False)
