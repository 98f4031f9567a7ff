"""What a process has used, as Linux tells it."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bed.process import find_tool
from bed.product import binary
from bed.support import BedError


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, in steps of a clock tick."""
    # The command's name comes before these fields, and may hold spaces.
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _status_mib(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def peak_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def resident_mib(pid: int) -> float:
    return _status_mib(pid, "VmRSS")


def anonymous_mib(pid: int) -> float:
    return _status_mib(pid, "RssAnon")


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def run_to_end(
    name: str, words: Sequence[object], env: Mapping[str, str], status: int = 0
) -> Usage:
    """Under GNU time: the peak of a direct child would include this Python process's."""
    figures = Path(env["HOME"], "usage")
    command = [find_tool("time"), "-q", "-f", "%U %S %M", "-o", figures, binary(name), *words]
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=env, capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - start
    if done.returncode != status:
        output = (done.stdout + done.stderr)[-2000:]
        raise BedError(f"{name} exited with status {done.returncode}:\n{output}")
    user, system, kib = map(float, figures.read_text().split())
    return Usage(seconds, user + system, kib / 1024)
