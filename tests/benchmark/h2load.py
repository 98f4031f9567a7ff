"""One run of h2load."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from bed.support import BedError, Json

PROTOCOLS = {"1.1": "http/1.1", "2": "h2"}
# The share of a run whose latencies are dropped, as it holds the TLS handshakes.
RAMP = 0.15


class Load(NamedTuple):
    http: str
    connections: int
    seconds: float


class Outcome(NamedTuple):
    requests: int
    latencies: list[float]  # in seconds


def find() -> str:
    if found := shutil.which("h2load"):
        return found
    raise BedError("h2load was not found; Debian has it in nghttp2-client")


def run(url: str, body: Json, load: Load, folder: Path) -> Outcome:
    """Each connection has one request in flight, and every answer must be a 200."""
    data, log = folder / "body.json", folder / "requests.tsv"
    data.write_text(json.dumps(body, separators=(",", ":")))  # as the API server writes it
    log.unlink(missing_ok=True)  # h2load appends
    protocol = PROTOCOLS[load.http]
    command = [
        find(),
        f"--npn-list={protocol}",
        f"--clients={load.connections}",
        f"--duration={round(load.seconds * 1000)}ms",
        f"--data={data}",
        "--header=Content-Type: application/json",
        f"--log-file={log}",
        url,
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=load.seconds + 30, check=False
    )
    spoken = f"Application protocol: {protocol}\n" in done.stdout
    if done.returncode or not spoken or " 0 failed, 0 errored" not in done.stdout:
        raise BedError(f"h2load failed on {url} over {protocol}:\n{done.stdout}{done.stderr}")

    rows = [[int(cell) for cell in line.split()[:3]] for line in log.read_text().splitlines()]
    if (statuses := {status for _, status, _ in rows}) != {200}:
        raise BedError(f"{url} answered with {sorted(statuses) or 'nothing'}")
    steady = min(start for start, _, _ in rows) + RAMP * load.seconds * 1e6
    latencies = [micros / 1e6 for start, _, micros in rows if start >= steady]
    if not latencies:
        raise BedError(f"{load.seconds} seconds are too few to measure {url}")
    return Outcome(len(rows), latencies)
