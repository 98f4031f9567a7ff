"""One run of the load generator."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from bed.product import binary
from bed.support import BedError, Json
from bed.web import fetch
from benchmark import usage
from benchmark.report import percentile
from benchmark.reviews import OURS, numbered, require_admitted, varied

NAME = "machineguard-load"


class Load(NamedTuple):
    http: str
    connections: int

    def __str__(self) -> str:
        return f"HTTP/{self.http}, {self.connections}"


class Target(NamedTuple):
    server: str
    url: str
    ca: Path
    pid: int | None


class Sample(NamedTuple):
    """In seconds. Without a pid, `cpu` is 0."""

    cpu: float
    p99: float


def admit(target: Target, review: Json) -> None:
    """Also warms the cache, and refuses a URL that is not on loopback."""
    review = numbered(review)
    response = fetch("POST", target.url, review, ca=target.ca)
    if response.status != 200:
        raise BedError(f"{target.url} answered {response.status}: {response.text}")
    require_admitted(target.server, review, response.json())


def sample(target: Target, review: Json, load: Load, seconds: float) -> Sample:
    def cpu() -> float:
        return usage.cpu_seconds(target.pid) if target.pid else 0

    review = varied(review)
    admit(target, review)
    command = [str(binary(NAME)), target.url, f"--ca={target.ca}", f"--http={load.http}"]
    command += [f"--connections={load.connections}", f"--milliseconds={round(seconds * 1000)}"]
    body = json.dumps(review, separators=(",", ":"))  # as the API server writes it
    before = cpu()
    done = subprocess.run(
        command, input=body, capture_output=True, text=True, timeout=seconds + 60, check=False
    )
    used = cpu() - before
    if done.returncode:
        raise BedError(f"the load on {target.url} failed: {done.stderr}")
    outcome = json.loads(done.stdout)
    if target.server == OURS and outcome["warning"]:
        raise BedError(f"{target.url} warned under load: {outcome['warning']}")
    latencies = outcome["microseconds"]
    return Sample(used / len(latencies), percentile(latencies, 99) / 1e6)
