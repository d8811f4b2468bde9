"""The drill's result, for a terminal."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from rocm_accept.console import results
from rocm_accept.drills.scoring import Attempt, Score


def print_attempts(attempts: Sequence[Attempt]) -> None:
    several = len({attempt.place for attempt in attempts}) > 1
    table = Table(box=None, pad_edge=False)
    for title in ("Fault", *["Where"] * several, "Result", "Caught by"):
        table.add_column(title, overflow="fold")
    for attempt in attempts:
        score = Text(attempt.score, "green" if attempt.score is Score.CAUGHT else "bold red")
        table.add_row(attempt.drill.fault, *[Text(attempt.place)] * several, score, attempt.check)
    results.print(table)
    results.print()
    missed = [attempt for attempt in attempts if attempt.score is not Score.CAUGHT]
    for attempt in missed:
        results.print(f"{attempt.drill.fault} on {attempt.place}: {attempt.drill.description}. {attempt.summary}")
    faults, escaped = ({attempt.drill.fault for attempt in group} for group in (attempts, missed))
    results.print(f"Caught {len(faults - escaped)} of {len(faults)} faults; the run with no fault passed.")
    results.print("A drill tests the checks, and accepts no machine.")
