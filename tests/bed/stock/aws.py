"""Has a stock provider launch Machines in moto, and asks moto how each ended."""

import re
from collections.abc import Mapping, Sequence

from bed.aws.cases import GROUPS
from bed.aws.moto import Moto
from bed.case import Case
from bed.kube.client import Kube
from bed.kube.webhooks import Webhooks
from bed.proxy.recorder import Proxy
from bed.stock.launcher import Stock
from bed.stock.launches import Lane, Outcome, launch_all
from bed.stock.programs import CAPA, MAPA, Program
from bed.support import BedError, Json

# 4.5 dials whatever region is named. The failure would be the gateway's, and so show nothing.
COMPARED = {MAPA: list(GROUPS), CAPA: [group for group in GROUPS if group != "regions"]}

# A launch proves little if moto does not check the faulty value, or if OpenShift would never
# have stored the spec. The outcome says so, and the docs count those apart.
UNCHECKED = "moto accepts"
UNSTORED = "the stock webhook refuses"

_REQUEST_ID = re.compile(r" status code: \d+, request id: [\w-]*")


def _terminate_all(moto: Moto) -> int:
    found = moto.ec2.describe_instances(
        Filters=[{"Name": "instance-state-name", "Values": ["running"]}]
    )
    ids = [each["InstanceId"] for group in found["Reservations"] for each in group["Instances"]]
    if ids:
        moto.ec2.terminate_instances(InstanceIds=ids)
    return len(ids)


def _through_stock_webhook(
    kube: Kube, webhooks: Webhooks, machines: Mapping[str, Json]
) -> tuple[dict[str, Json], set[str]]:
    """The Machines as it would store them, and the titles of those that it refuses."""
    with webhooks.registered():
        results = {title: kube.create(each, dry_run=True) for title, each in machines.items()}
    refused = {title for title, result in results.items() if result.denial_text is not None}
    admitted = {title: results[title].check() for title in machines.keys() - refused}
    return dict(machines) | admitted, refused


def launch(
    stock: Stock,
    program: Program,
    moto: Moto,
    proxy: Proxy,
    cases: Sequence[Case],
    webhooks: Webhooks | None,
    machines: Mapping[str, Json],
) -> dict[str, Outcome]:
    """`webhooks` is the stock webhook of the program's release, if that has one."""
    refused: set[str] = set()
    if webhooks:
        machines, refused = _through_stock_webhook(stock.kube, webhooks, machines)
    by_name = {case.machine["metadata"]["name"]: case for case in cases}

    def confirm(machine: Json, outcome: Outcome) -> Outcome:
        case = by_name[machine["metadata"]["name"]]
        running = _terminate_all(moto)
        launches = proxy.calls(action="RunInstances")
        proxy.forget()
        # moto keeps an instance whose volume it refuses, and the provider's retry adopts that.
        if not outcome.launched or not any(each.status == 200 for each in launches):
            return Outcome(False, _REQUEST_ID.sub("", outcome.error))
        if running != 1:
            raise BedError(f'"{case.title}" is said to be launched, but moto ran {running}')
        sent = [f"{key}={value}" for key, value in launches[-1].params.items()]
        if case.sent and any(each.endswith(case.sent) for each in sent):
            return Outcome(True, f"{UNCHECKED} {case.sent}")
        return Outcome(True, f"{UNSTORED} it" if case.title in refused else "")

    # One lane, so that whatever moto has is this Machine's, whatever its tags.
    lane = Lane(stock.kube, lambda namespace: stock.start(program, namespace=namespace))
    return launch_all([lane], machines, confirm)
