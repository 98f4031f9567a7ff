"""Whether the server's memory levels off, under ever new names and over time."""

import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bed import names
from bed.load import CLIENTS, Load
from bed.manifests import machine_set
from bed.product import Server
from bed.proxy import faults
from bed.support import BedError, unique
from bed.verdict import Result
from benchmark.report import table
from benchmark.rig import Rig
from benchmark.usage import resident_mib

MAX_GROWTH_MIB = 8


def _in_two_halves(server: Server, half: Callable[[], None]) -> str:
    """The first half fills the caches, so growth in the second is a leak."""
    half()
    halfway = resident_mib(server.pid)
    half()
    end = resident_mib(server.pid)
    if end - halfway >= MAX_GROWTH_MIB:
        raise BedError(f"memory grew from {halfway:.1f} to {end:.1f} MiB in the second half")
    return table(["Halfway (MiB)", "At the end (MiB)"], [[f"{halfway:.1f}", f"{end:.1f}"]])


def distinct_names(rig: Rig, options: Namespace) -> str:
    with rig.on_openstack() as front, rig.serve("--cloud-timeout", "25s") as server:
        # Glance itself would make this a measurement of Glance's speed.
        front.inject(faults.status(200, {"images": []}), service="glance")

        def submit(_: int) -> None:
            result = server.validate(
                machine_set("openstack", image=unique("image").ljust(255, "x"))
            )
            if [denial.rule for denial in result.denials] != ["openstack-image-not-found"]:
                raise BedError(f"a missing image was not denied: {result}")
            front.forget()

        def half() -> None:
            with ThreadPoolExecutor(CLIENTS) as pool:
                list(pool.map(submit, range(options.names // 2)))

        return _in_two_halves(server, half)


def over_time(rig: Rig, options: Namespace) -> str:
    with rig.serve() as server:

        def review() -> Result:
            """With a subnet filter of its own, so that it needs a call to the cloud."""
            values = [names.aws_subnet_name(names.AWS_ZONES[0]), unique("other")]
            subnet = {"filters": [{"name": "tag:Name", "values": values}]}
            return server.validate(machine_set("aws", subnet=subnet))

        def half() -> None:
            end = time.monotonic() + options.soak_seconds / 2
            while time.monotonic() < end:
                load.until("checked reviews", lambda result: not result.warnings, CLIENTS)
                rig.aws.forget()

        with Load(review) as load:
            return _in_two_halves(server, half)
