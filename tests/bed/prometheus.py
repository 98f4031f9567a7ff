"""Reads what a program exports, and runs promtool."""

import re
import subprocess

from bed.process import find_tool


def promtool(*words: object, stdin: str = "") -> None:
    command = [find_tool("promtool"), *map(str, words)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def as_prometheus_text(openmetrics: str) -> str:
    """promtool reads only the older format, where a counter's HELP and TYPE include `_total`."""
    for counter in re.findall(r"^# TYPE (\w+) counter", openmetrics, re.M):
        openmetrics = re.sub(rf"^(# \w+ {counter}) ", r"\1_total ", openmetrics, flags=re.M)
    return openmetrics


def samples(text: str) -> list[tuple[str, str, float]]:
    """Each one's name, its labels as they are written, and its value."""
    found = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.M)
    return [(name, labels, float(value)) for name, labels, value in found]


def families(openmetrics: str) -> dict[str, tuple[str, set[str]]]:
    """The type and the labels of each metric."""
    found = {}
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", as_prometheus_text(openmetrics), re.M):
        written = (
            labels for it, labels, _ in samples(openmetrics) if it in (name, f"{name}_count")
        )
        found[name] = (kind, set(re.findall(r'(\w+)="', " ".join(written))))
    return found
