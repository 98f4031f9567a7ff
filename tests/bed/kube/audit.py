"""The API server's own record of who asked to write, whether or not anything changed."""

import json
import re
from dataclasses import dataclass

from bed.kube.client import Kube
from bed.support import Json

_MUTATION = re.compile(r"mutation\.webhook\.admission\.k8s\.io/round_(\d+)_index_(\d+)")


@dataclass(frozen=True)
class Write:
    user: str
    verb: str
    resource: str  # such as "machines" or "machines/status"
    name: str  # empty where the API server generates it
    code: int
    dry_run: bool
    mutators: tuple[str, ...]  # the webhooks' names, in the order of their calls

    def __str__(self) -> str:
        return f"{self.user}: {self.verb} {self.resource} {self.name} ({self.code})"


def _read(entry: Json) -> Write:
    target = entry.get("objectRef", {})
    calls = sorted(
        (int(found[1]), int(found[2]), json.loads(text)["webhook"])
        for key, text in entry.get("annotations", {}).items()
        if (found := _MUTATION.fullmatch(key))
    )
    return Write(
        user=(entry.get("impersonatedUser") or entry["user"]).get("username", ""),
        verb=entry["verb"],
        resource="/".join(filter(None, map(target.get, ("resource", "subresource")))),
        name=target.get("name", ""),
        code=entry.get("responseStatus", {}).get("code", 0),
        dry_run="dryRun=" in entry["requestURI"],
        mutators=tuple(webhook for _, _, webhook in calls),
    )


class Audit:
    """From now on. A request is recorded a moment after its answer."""

    def __init__(self, kube: Kube) -> None:
        self._file = kube.server.audit_log
        self._start = self._file.read_bytes().rfind(b"\n") + 1

    def writes(self) -> list[Write]:
        with self._file.open("rb") as log:
            log.seek(self._start)
            finished = log.read().split(b"\n")[:-1]
        return [_read(json.loads(line)) for line in finished]
