"""A bare `why` in an incident, among few and among many healthy Machines."""

import json
from argparse import Namespace
from contextlib import ExitStack
from statistics import median

from bed import incident, manifests, names
from bed.kube.cleanup import remove
from bed.kube.client import Kube
from bed.kube.front import ApiFront
from bed.openstack.front import Front
from bed.product import environment, run
from bed.support import BedError
from benchmark import usage
from benchmark.growth import GROWTH
from benchmark.report import progress, table
from benchmark.rig import Rig

CAUSES = ["instance-stopped", "cannot-be-rebuilt", "controller-crash-loop", "quota"]


def measure(rig: Rig, options: Namespace) -> str:
    few = options.healthy // GROWTH
    with rig.on_openstack() as front, ExitStack() as undo:
        kube, project = rig.kube, front.project
        undo.callback(_remove_from, kube, len(kube.created))
        kube.create(manifests.user_data_secret("master")).check()
        progress(f"  booting {few} servers")
        scene = undo.enter_context(incident.staged(kube, project, rig.pki, few))
        rows = [[few, *_figures(rig, front, options.rounds)]]

        progress(f"  booting {options.healthy - few} more")
        project.set_quota("nova", instances=-1)
        incident.running_set(kube, project, f"{names.INFRA_ID}-worker-c", options.healthy - few)
        project.set_quota("nova", instances=len(scene.masters) + options.healthy)
        rows.append([options.healthy, *_figures(rig, front, options.rounds)])
    heads = ["Time (s)", "CPU (s)", "Peak memory (MiB)", "API calls", "Cloud calls"]
    return table(["Healthy Machines", *heads], rows)


def _remove_from(kube: Kube, first: int) -> None:
    for obj in kube.created[first:]:
        remove(kube, obj)


def _figures(rig: Rig, cloud: Front, rounds: int) -> list[object]:
    """A first run counts the calls, and must name each cause once."""
    env = environment(rig.subfolder("home"))
    cloud.forget()
    with ApiFront(rig.kube.server, rig.pki) as api:
        done = run("machineguard", ["why", "-o", "json", "--kubeconfig", api.kubeconfig], env)
    calls = [len(api.calls()), len(cloud.calls())]
    report = json.loads(done.stdout or "{}")
    if [cause["id"] for cause in report.get("causes", [])] != CAUSES or report["notExamined"]:
        raise BedError(f"the triage is wrong:\n{(done.stdout + done.stderr)[-2000:]}")
    words = ["why", "--kubeconfig", rig.kube.kubeconfig]
    runs = [usage.run_to_end("machineguard", words, env, status=1) for _ in range(rounds)]
    seconds, cpu, mib = map(median, zip(*runs, strict=True))
    return [f"{seconds:.2f}", f"{cpu:.2f}", f"{mib:.1f}", *calls]
