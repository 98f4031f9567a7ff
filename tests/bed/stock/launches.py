"""Gives Machines to a stock provider, and sees what becomes of each."""

import copy
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue

from bed.kube.client import Kube, ref
from bed.names import NAMESPACE
from bed.stock.launcher import Controller
from bed.support import Json, unique, wait_for

# A later attempt takes up what an earlier one left, and so may get further.
ATTEMPTS = 3
TIMEOUT = 480  # seconds for one Machine
UNDECIDED = "neither launched nor failed in time"

_STATE = "machine.openshift.io/instance-state"
_FAILED_STEP = (
    "failed to create machine|error updating machine|failed to check if machine exists"
    "|Failed to check if machine exists|machine validation failed"
)
_RECOVERED_PANIC = re.compile(r'"?err(?:or)?"?="(panic: .*?)"')


@dataclass(frozen=True)
class Outcome:
    launched: bool
    error: str = ""  # of the attempts that failed, even if a later one worked


Confirm = Callable[[Json, Outcome], Outcome]  # checks a Machine's outcome against the cloud


def attempt_errors(log: str, name: str) -> list[str]:
    """One for each failed reconciliation of the Machine, from the controller's log."""
    failed = re.compile(rf"\] {re.escape(name)}: (?:{_FAILED_STEP}): (.*)", re.S)
    records = [record for record in re.split(r"\n(?=[IWEF]\d{4} )", log) if name in record]
    found = (failed.search(record) or _RECOVERED_PANIC.search(record) for record in records)
    errors = (" ".join(error[1].split()) for error in found if error)
    # A write from a stale cache says nothing about the spec.
    return [error for error in errors if "the object has been modified" not in error]


def _distinct(errors: Sequence[str]) -> str:
    return " Then: ".join({re.sub("[0-9a-f]{4,}", "", error): error for error in errors}.values())


class Lane:
    """A provider with a namespace to itself, since it launches one Machine at a time."""

    def __init__(self, kube: Kube, start: Callable[[str], Controller]) -> None:
        self._kube, self._namespace = kube, unique("lane")
        kube.create(ref("Namespace", self._namespace)).check()
        for secret in kube.items("Secret"):
            name = secret["metadata"]["name"]
            kube.create(ref("Secret", name, self._namespace, data=secret.get("data"))).check()
        self._provider = start(self._namespace)

    def launch(self, machine: Json, confirm: Confirm) -> Outcome:
        """Leaves behind whatever the provider made in the cloud."""
        machine = copy.deepcopy(machine)
        kept = {key: machine["metadata"].get(key) for key in ("name", "labels", "annotations")}
        machine["metadata"] = kept | {"namespace": self._namespace}
        self._provider.log_file.write_text("")
        self._kube.create(machine).check()
        try:
            for _ in range(TIMEOUT):
                time.sleep(1)
                if outcome := self._outcome(machine):
                    return confirm(machine, outcome)
            # Not an exception, which would lose the outcomes of the others.
            return Outcome(False, f"{UNDECIDED}: {self._provider.log[-1000:]}")
        finally:
            self._forget(machine)

    def _outcome(self, machine: Json) -> Outcome | None:
        crashed = not self._provider.running
        log, stored = self._provider.log, self._kube.get(machine)
        if crashed:
            panic = re.search(r"^panic: .*", log, re.M)
            return Outcome(False, panic[0] if panic else log[-200:])
        status, errors = stored.get("status", {}), attempt_errors(log, machine["metadata"]["name"])
        error = _distinct(errors)
        state = stored["metadata"].get("annotations", {}).get(_STATE)
        if status.get("phase") == "Provisioned" and state in ("ACTIVE", "running"):
            return Outcome(True, error)
        if status.get("phase") == "Failed":
            return Outcome(False, error or status.get("errorMessage", ""))
        if state == "ERROR" or len(errors) >= ATTEMPTS:
            return Outcome(False, error)
        return None

    def _forget(self, machine: Json) -> None:
        """Without the provider, which cannot delete every Machine that it cannot launch."""

        def gone() -> bool:
            self._kube.patch(machine, {"metadata": {"finalizers": None}})
            return self._kube.delete(machine).code == 404

        wait_for(f"{machine['metadata']['name']} to go", gone)
        if not self._provider.running:
            self._provider.launch()


def launch_all(
    lanes: Sequence[Lane], machines: Mapping[str, Json], confirm: Confirm
) -> dict[str, Outcome]:
    """No webhook may be registered."""
    idle: SimpleQueue[Lane] = SimpleQueue()
    for lane in lanes:
        idle.put(lane)

    def launch(machine: Json) -> Outcome:
        assert machine["metadata"]["namespace"] == NAMESPACE, "the lanes copy its Secrets"
        lane = idle.get()
        try:
            return lane.launch(machine, confirm)
        finally:
            idle.put(lane)

    with ThreadPoolExecutor(len(lanes)) as pool:
        return dict(zip(machines, pool.map(launch, machines.values()), strict=True))
