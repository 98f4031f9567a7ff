"""Tables go to standard output, as Markdown, and progress to standard error."""

import math
import sys
from collections.abc import Iterable, Sequence


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so the result is a value that was measured."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{3 if seconds < 0.01 else 1}f}"


def ratio(value: float, base: float) -> str:
    return f"{value / base:.2f}" if base else "-"
