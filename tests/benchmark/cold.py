"""What a server that has just started asks of the cloud."""

import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bed import manifests
from bed.proxy.recorder import Proxy
from bed.review import admission_review
from bed.support import Json
from benchmark.report import milliseconds, table
from benchmark.reviews import OURS, numbered, require_admitted, typical_set, varied
from benchmark.rig import Rig
from benchmark.slow_cloud import SlowCloud, round_trips, slowed


def _review_at_once(rig: Rig, obj: Json, count: int, *flags: object) -> tuple[float, float]:
    """On a new server, a connection each. Returns when the reviews began and ended."""
    reviews = [numbered(varied(admission_review(obj))) for _ in range(count)]
    with rig.serve(*flags) as server, ExitStack() as opened:
        connections = [opened.enter_context(rig.connect(server)) for _ in reviews]
        start = time.monotonic()
        for connection, review in zip(connections, reviews, strict=True):
            connection.send("/validate", review)
        answers = [connection.receive() for connection in connections]
        end = time.monotonic()
    for review, answer in zip(reviews, answers, strict=True):
        require_admitted(OURS, review, answer)
    return start, end


@contextmanager
def _rehearsed(rig: Rig, proxy: Proxy, obj: Json) -> Iterator[SlowCloud]:
    """A slow cloud that already knows its answers about `obj`."""
    with slowed(proxy) as cloud:
        _review_at_once(rig, obj, 1, "--cloud-timeout", "20s")
        cloud.calls.clear()
        yield cloud


def burst(rig: Rig, options: Namespace) -> str:
    spec = manifests.provider_spec(typical_set(rig.kms_key))
    machine = manifests.machine("aws", **spec)
    rows = []
    with _rehearsed(rig, rig.aws, machine) as cloud:
        for count in (1, options.simultaneous):
            cloud.calls.clear()
            start, end = _review_at_once(rig, machine, count)
            rows.append((count, len(cloud.calls), milliseconds(end - start)))
    return table(["Machines", "Cloud calls", "Time for all (ms)"], rows)


def _cold_review(rig: Rig, proxy: Proxy, obj: Json) -> list[object]:
    with _rehearsed(rig, proxy, obj) as cloud:
        start, end = _review_at_once(rig, obj, 1)
    queries = [call for call in cloud.calls if not call.login]
    logins = len(cloud.calls) - len(queries)
    return [logins, len(queries), round_trips(queries), milliseconds(end - start)]


def cold(rig: Rig, options: Namespace) -> str:
    rows = []
    if options.cloud != "openstack":
        rows.append(["AWS", *_cold_review(rig, rig.aws, typical_set(rig.kms_key))])
    if options.cloud != "aws":
        with rig.on_openstack() as front:
            rows.append(
                ["OpenStack", *_cold_review(rig, front, manifests.machine_set("openstack"))]
            )
    return table(["Cloud", "Logins", "Other calls", "Round trips after login", "Time (ms)"], rows)


def first(rig: Rig, _: Namespace) -> str:
    template = typical_set(rig.kms_key)
    machine = manifests.machine("aws", **manifests.provider_spec(template))

    def first_review(cloud: SlowCloud) -> list[object]:
        cloud.calls.clear()
        start, end = _review_at_once(rig, machine, 1)
        ahead = sum(call.end < start for call in cloud.calls)
        return [ahead, len(cloud.calls) - ahead, milliseconds(end - start)]

    with _rehearsed(rig, rig.aws, machine) as cloud, ExitStack() as undo:
        rows = [["new", *first_review(cloud)]]
        undo.callback(rig.kube.delete, rig.kube.create(template).check())
        rows.append(["in the cluster", *first_review(cloud)])
    return table(["Template", "Calls before ready", "Calls after", "First review (ms)"], rows)
