"""Cluster templates, rendered as clusterctl does, and applied as `kubectl apply` does."""

import os
import random
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from bed.kube.cluster_api import KINDS
from bed.support import REPOSITORY, BedError, Json

# `$$`, or a variable with a default, a suffix to remove or a range to keep.
_VARIABLE = re.compile(r"\$\$|\$\{(\w+)(?::[-=]([^}]*)|(%\.\*)|:(\d+):(\d+))?\}")
ORDERS = ("as-written", "reversed", "shuffled-1", "shuffled-2", "shuffled-3")


def templates(provider: str) -> list[Path]:
    """Ours and, if there is a checkout, the provider's own. `provider` is `aws` or `openstack`."""
    found = sorted((REPOSITORY / "tests/cluster-templates" / provider).glob("*.yaml"))
    if checkouts := os.environ.get("MACHINEGUARD_PUBLISHED_TEMPLATES"):
        folder = Path(checkouts, f"cluster-api-provider-{provider}", "templates")
        if not (published := sorted(folder.glob("cluster*.yaml"))):
            raise BedError(f"MACHINEGUARD_PUBLISHED_TEMPLATES has no templates in {folder}")
        found += published
    return found


def version_of(template: Path) -> str:
    """Of its Cluster. The bed converts nothing, so its API server must store that version."""
    found = re.search(r"^apiVersion: cluster\.x-k8s\.io/(\w+)", template.read_text(), re.MULTILINE)
    if not found:
        raise BedError(f"{template} has no Cluster")
    return found[1]


def render(template: Path, values: Mapping[str, str], namespace: str) -> list[Json]:
    """The objects of the kinds that machineguard reads. The bed has no CRD for the others."""

    def value(variable: re.Match[str]) -> str:
        name, default, without_patch, start, length = variable.groups()
        if name is None:
            return "$"
        text = values.get(name, default)
        if text is None:
            raise BedError(f"{template.name} needs a value for {name}")
        if without_patch:
            return text.rpartition(".")[0]
        return text[int(start) :][: int(length)] if length else text

    documents = yaml.load_all(_VARIABLE.sub(value, template.read_text()), yaml.CSafeLoader)
    objects = [_without_nulls(it) for it in documents if it and it["kind"] in (*KINDS, "Secret")]
    for obj in objects:
        if obj["kind"] == "Secret" or KINDS[obj["kind"]].scope == "Namespaced":
            obj["metadata"]["namespace"] = namespace
    return objects


def _without_nulls(obj: Json) -> Json:
    """A creation drops them, and the bed's server-side apply would refuse them."""
    kept = ((key, value) for key, value in obj.items() if value is not None)
    return {key: _without_nulls(it) if isinstance(it, dict) else it for key, it in kept}


def ordered(objects: list[Json], order: str) -> list[Json]:
    if order.startswith("shuffled"):
        return random.Random(order).sample(objects, len(objects))
    return objects[::-1] if order == "reversed" else objects
