"""Watches a cluster that should be at rest. Renewing a leader's lock does not disturb it."""

import json
from contextlib import suppress
from time import sleep

from bed.kube.audit import Audit, Write
from bed.kube.client import Kube
from bed.kube.nodes import StockConfigMapLock
from bed.support import BedError, Json, wait_for

MINUTE = 60


def disturbances(kube: Kube, seconds: float = MINUTE) -> list[str]:
    """Every request to write in that time, even one that changes nothing, and every change."""
    audit, before = Audit(kube), _versions(kube)
    sleep(seconds)
    after = _versions(kube)
    changed = sorted(key for key in before | after if before.get(key) != after.get(key))
    asked = [str(write) for write in audit.writes() if _disturbs(write)]
    return asked + [f"changed: {key}" for key in changed]


def await_rest(kube: Kube, seconds: float = 10, timeout: float = 120) -> None:
    """Until nobody has asked to write for that long."""

    def rested() -> bool:
        audit = Audit(kube)
        sleep(seconds)
        return not any(map(_disturbs, audit.writes()))

    # Whoever never rests is named by `disturbances`.
    with suppress(BedError):
        wait_for("the writes to end", rested, timeout)


def _disturbs(write: Write) -> bool:
    is_lock = write.resource == "leases" or (
        write.resource == "configmaps" and write.name.endswith("-leader")
    )
    renews = is_lock and write.verb in ("update", "patch")
    is_question = write.dry_run or write.resource.endswith("reviews")
    return not (renews or is_question)


def _versions(kube: Kube) -> dict[str, object]:
    """Of every object of every kind that the API server has."""
    groups = kube.request("GET", "/apis").check()["groups"]
    roots = ["/api/v1", *(f"/apis/{group['preferredVersion']['groupVersion']}" for group in groups)]
    versions = {}
    for root in roots:
        for resource in kube.request("GET", root).check()["resources"]:
            # The others are not stored: they are questions, or made up for each request.
            if "watch" in resource["verbs"]:
                for obj in kube.request("GET", f"{root}/{resource['name']}").check()["items"]:
                    place = "/".join(filter(None, map(obj["metadata"].get, ("namespace", "name"))))
                    versions[f"{resource['kind']} {place}"] = _version(resource["kind"], obj)
    return versions


def _version(kind: str, obj: Json) -> object:
    """A lock has changed only if its holder has."""
    if kind == "Lease":
        return obj["spec"].get("holderIdentity", "")
    if record := obj["metadata"].get("annotations", {}).get(StockConfigMapLock.KEY):
        return json.loads(record)["holderIdentity"]
    return obj["metadata"]["resourceVersion"]
