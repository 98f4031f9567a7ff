"""Usage: python -m benchmark --help"""

import os
import resource
import signal
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path

from bed import reconciling
from bed.product import binary
from bed.support import BedError
from benchmark import cold, growth, load, overhead, soak, tenants, triage
from benchmark.options import parse
from benchmark.report import progress
from benchmark.rig import Rig

MEASUREMENTS: dict[str, tuple[str, Callable[[Rig, Namespace], str]]] = {
    "load": ("Reviews under load", load.measure),
    "burst": ("Simultaneous Machines of one template", cold.burst),
    "cold": ("A cold review, at 100 ms for each cloud call", cold.cold),
    "first": ("The first review after a start", cold.first),
    "api": ("Creating a MachineSet through the API server", overhead.measure),
    "tenants": ("Reviews of Cluster API and HyperShift, beside a MachineSet's", tenants.cpu),
    "clusters": ("Memory for a management cluster", tenants.memory),
    "names": ("Memory under distinct image names", soak.distinct_names),
    "soak": ("Memory over time", soak.over_time),
    "check": ("`check` on a folder of manifests", growth.check),
    "repo": ("`check` on a repository of unrelated files", growth.repository),
    "triage": ("A bare `why` with four faults at once", triage.measure),
    "audit": ("One pass of the reconciler", growth.audit),
}
FAILURES = (BedError, OSError, HTTPException)


def describe(failure: Exception) -> str:
    return "\n".join([str(failure), *getattr(failure, "__notes__", [])])


def hardware() -> str:
    _, _, rest = Path("/proc/cpuinfo").read_text().partition("model name")
    model = rest.partition("\n")[0].strip("\t: ") or os.uname().machine
    cores, busy = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    return f"{cores} cores of {model}, with a load average of {busy:.1f} at the start."


def report(rig: Rig, name: str, options: Namespace) -> bool:
    """A measurement that fails does not cost the others."""
    title, measure = MEASUREMENTS[name]
    print(f"\n## {title}\n", flush=True)
    start = time.monotonic()
    try:
        print(measure(rig, options), flush=True)
    except FAILURES as failure:
        print(f"FAILED: {describe(failure)}", flush=True)
        return False
    progress(f"  {name} took {time.monotonic() - start:.0f} s")
    return True


def main() -> int:
    options = parse({name: title for name, (title, _) in MEASUREMENTS.items()})
    progress(f"Measuring {binary('machineguard')}")
    if "audit" in options.measurements:
        binary(reconciling.NAME)  # fails before anything slow has started
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # for the burst

    print(hardware(), flush=True)
    with ExitStack() as undo:
        folder = undo.enter_context(tempfile.TemporaryDirectory(prefix="machineguard-bench-"))
        rig = Rig(Path(folder), undo)
        passed = [report(rig, name, options) for name in options.measurements]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FAILURES as failure:
        sys.exit(f"tests/bench: {describe(failure)}")
    except KeyboardInterrupt:
        sys.exit(130)
