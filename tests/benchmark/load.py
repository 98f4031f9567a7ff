"""CPU, latency and memory under load, beside those of a peer."""

import itertools
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bed.support import BedError, Json
from bed.web import fetch
from benchmark import h2load, usage
from benchmark.report import milliseconds, percentile, progress, ratio, table
from benchmark.reviews import OURS, read_review, renamed, require_admitted
from benchmark.rig import Rig

ROUTES = ("validate", "mutate")
CONNECTIONS = (1, 32)


class Target(NamedTuple):
    name: str
    urls: Mapping[str, str]  # by route
    ca: Path
    pid: int | None


class Sample(NamedTuple):
    """In seconds. Without a pid, `cpu` is 0."""

    cpu: float
    p50: float
    p99: float


def peer_of(options: Namespace) -> list[Target]:
    if not options.peer_validate:
        return []
    urls = {"validate": options.peer_validate, "mutate": options.peer_mutate}
    return [Target("peer", urls, options.peer_ca, options.peer_pid)]


def _admit(target: Target, route: str, review: Json) -> None:
    """Also warms the cache, and refuses a URL that is not on loopback."""
    response = fetch("POST", target.urls[route], review, ca=target.ca)
    if response.status != 200:
        raise BedError(f"{target.urls[route]} answered {response.status}: {response.text}")
    require_admitted(target.name, review, response.json())


def _sample(target: Target, route: str, review: Json, load: h2load.Load, folder: Path) -> Sample:
    def cpu() -> float:
        return usage.cpu_seconds(target.pid) if target.pid else 0

    _admit(target, route, review)
    before = cpu()
    requests, latencies = h2load.run(target.urls[route], review, load, folder)
    return Sample((cpu() - before) / requests, percentile(latencies, 50), percentile(latencies, 99))


def _compare(rig: Rig, targets: Sequence[Target], review: Json, options: Namespace) -> str:
    rows = []
    for route, http, connections in itertools.product(ROUTES, h2load.PROTOCOLS, CONNECTIONS):
        progress(f"  {route}, HTTP/{http}, {connections} at once")
        load = h2load.Load(http, connections, options.seconds)
        rounds = [
            [_sample(target, route, renamed(review), load, rig.folder) for target in targets]
            for _ in range(options.rounds)
        ]
        row: list[object] = [route, http, connections]
        for figure in Sample._fields:
            medians = [
                median(getattr(sample, figure) for sample in samples)
                for samples in zip(*rounds, strict=True)
            ]
            row += [milliseconds(value) if value else "-" for value in medians]
            row += [ratio(theirs, medians[0]) if theirs else "-" for theirs in medians[1:]]
        rows.append(row)

    heads = ["Route", "HTTP", "Connections"]
    for figure in ("CPU", "p50", "p99"):
        heads += [f"{figure}, {target.name} (ms)" for target in targets]
        heads += [f"{target.name} / ours" for target in targets[1:]]
    return table(heads, rows)


def measure(rig: Rig, options: Namespace) -> str:
    review = read_review(options.review, rig.kms_key)
    with rig.serve() as server:
        urls = {route: f"{server.url}/{route}" for route in ROUTES}
        targets = [Target(OURS, urls, rig.pki.ca, server.pid), *peer_of(options)]
        for target, route in itertools.product(targets, ROUTES):
            _admit(target, route, review)
        rig.aws.forget()
        comparison = _compare(rig, targets, review, options)
        peaks = {target.name: usage.peak_mib(target.pid) for target in targets if target.pid}

    memory = [(name, f"{mib:.1f}", ratio(mib, peaks[OURS])) for name, mib in peaks.items()]
    return "\n\n".join(
        [
            comparison,
            table(["Server", "Peak memory (MiB)", "Against ours"], memory),
            f"Medians of {options.rounds} runs of {options.seconds} s each. "
            f"Cloud calls during all runs: {len(rig.aws.calls())}.",
        ]
    )
