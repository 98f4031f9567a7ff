"""CPU, latency and memory under load, beside those of the stock webhook or another peer."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bed import manifests
from bed.product import Server
from bed.review import admission_review
from bed.stock import machine_api
from bed.stock.launcher import Stock
from bed.support import Json
from benchmark import generator, tenants, usage
from benchmark.generator import Load, Sample, Target
from benchmark.report import progress, table
from benchmark.reviews import read_review, without_object
from benchmark.rig import Rig

ROUTES = ("validate", "mutate")
LOADS = [Load(http, connections) for connections in (1, 32) for http in ("1.1", "2")]
POLICY = Path(__file__).with_name("policy.yaml")


class Case(NamedTuple):
    target: Target
    review: Json
    peer: str | None = None  # the row to compare with


class Row(NamedTuple):
    samples: Sequence[Sample]  # one for each of LOADS
    peak_mib: float | None
    peer: str | None


def _measure(cases: Mapping[str, Case], options: Namespace) -> dict[str, Row]:
    """The cases take turns, so that a change in the machine's speed affects all alike."""
    medians: dict[str, list[Sample]] = {name: [] for name in cases}
    for load in LOADS:
        progress(f"  {load} at once: {'; '.join(cases)}")
        rounds = [
            [generator.sample(it.target, it.review, load, options.seconds) for it in cases.values()]
            for _ in range(options.rounds)
        ]
        for name, samples in zip(cases, zip(*rounds, strict=True), strict=True):
            medians[name].append(Sample(*map(median, zip(*samples, strict=True))))
    return {
        name: Row(medians[name], usage.peak_mib(target.pid) if target.pid else None, peer)
        for name, (target, _, peer) in cases.items()
    }


@contextmanager
def _peer(rig: Rig, options: Namespace) -> Iterator[dict[str, Target]]:
    """By route."""
    if options.stock:
        os.environ["MACHINEGUARD_STOCK_DIR"] = str(options.stock.resolve())
        with closing(Stock(rig.subfolder("stock"), rig.kube)) as stock:
            base, pid = machine_api.start(stock, rig.pki).url, stock.controllers[0].pid
            path = "machine-openshift-io-v1beta1-machineset"
            yield {it: Target("stock", f"{base}/{it}-{path}", rig.pki.ca, pid) for it in ROUTES}
    else:
        urls = {"validate": options.peer_validate, "mutate": options.peer_mutate}
        ca, pid = options.peer_ca, options.peer_pid
        yield {route: Target("peer", url, ca, pid) for route, url in urls.items() if url}


def _beside_peer(rig: Rig, review: Json, options: Namespace) -> dict[str, Row]:
    with rig.serve() as server, _peer(rig, options) as peers:
        cases = {}
        for route in ROUTES:
            name, peer = f"`/{route}`", None
            if target := peers.get(route):
                peer = f"{name} of {target.server}"
                cases[peer] = Case(target, review)
            cases[name] = Case(rig.target(server, route), review, peer)
        ours = cases["`/validate`"]
        cases["Floor: no object"] = ours._replace(review=without_object(review))
        return _measure(cases, options)


def _others(rig: Rig, review: Json, options: Namespace) -> dict[str, Row]:
    def measure(name: str, server: Server, review: Json) -> dict[str, Row]:
        return _measure({name: Case(rig.target(server), review)}, options)

    rows: dict[str, Row] = {}
    if not options.review:  # which need not pass the policy
        with rig.serve("--policy", POLICY) as server:
            rows |= measure("With ten CEL rules", server, review)
    with tenants.management(rig) as own, tenants.serving(own, "aws") as (server, objects):
        case = Case(own.target(server), admission_review(objects["MachineDeployment"]))
        rows |= _measure({"Cluster API": case}, options)
    if options.cloud != "aws":
        with rig.on_openstack(), rig.serve("--cloud-timeout", "20s") as server:
            machine_set = manifests.machine_set("openstack", replicas=3)
            rows |= measure("OpenStack", server, admission_review(machine_set))
    return rows


def _table(
    title: str, rows: Mapping[str, Row], figure: Callable[[Sample], float], unit: float
) -> str:
    def cell(row: Row, column: int) -> str:
        if not (value := figure(row.samples[column])):
            return "-"
        peers = figure(rows[row.peer].samples[column]) if row.peer else 0
        return f"{value / unit:,.0f}" + (f" ({peers / value:.1f} times less)" if peers else "")

    columns = range(len(LOADS))
    cells = [[name, *(cell(row, it) for it in columns)] for name, row in rows.items()]
    return table([title, *map(str, LOADS)], cells)


def measure(rig: Rig, options: Namespace) -> str:
    review = read_review(options.review, rig.kms_key)
    rows = _beside_peer(rig, review, options) | _others(rig, review, options)
    peaks = [(name, f"{row.peak_mib:.1f}") for name, row in rows.items() if row.peak_mib]
    return "\n\n".join(
        [
            _table("CPU per review (µs)", rows, lambda it: it.cpu, 1e-6),
            _table("Latency at p99 (µs)", rows, lambda it: it.p99, 1e-6),
            table(["The server of", "Peak memory (MiB)"], peaks),
            f"A column gives the protocol and the connections. "
            f"Medians of {options.rounds} runs of {options.seconds} s each.",
        ]
    )
