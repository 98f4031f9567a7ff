"""The nil-map incident, with the provider that had it."""

import pytest

from bed import reconciling
from bed.kube.openshift import set_cluster_version
from bed.manifests import machine
from bed.names import FINALIZER
from bed.stock.programs import CAPA
from bed.support import wait_for

pytestmark = pytest.mark.needs(CAPA)

PANIC = "panic: assignment to entry in nil map"
PATIENCE = 120


@pytest.fixture
def kube(kube):
    set_cluster_version(kube, CAPA.release)
    return kube


def unrecorded(kube, aws):
    """A Machine whose controller launched its instance, and stopped before it wrote that down."""
    obj = machine("aws")
    obj["metadata"]["finalizers"] = [FINALIZER]
    stored = kube.set_status(kube.create(obj).check(), {"phase": "Provisioning"})
    aws.launch_machine(stored)
    return stored


def states(aws):
    found = aws.ec2.describe_instances()["Reservations"]
    return [instance["State"]["Name"] for each in found for instance in each["Instances"]]


def remove_annotations(kube, obj):
    kube.patch(obj, {"metadata": {"annotations": None}}).check()


def test_the_provider_panics_at_every_start_until_the_backfill(
    aws_cluster, aws, ec2, kube, product, stock
):
    ec2.slow_polls = 10_000  # for which the instance is shutting down
    bare = unrecorded(kube, aws)
    kube.delete(bare).check()
    provider = stock.start(CAPA)
    for _ in range(2):
        assert provider.wait(PATIENCE) == 2
        provider.launch()
    assert provider.wait(PATIENCE) == 2
    assert provider.log.count(PANIC) == 3

    assert reconciling.once(product, kube).returncode == 0
    provider.launch()
    # It works again, while that instance is still shutting down.
    new = kube.create(machine("aws")).check()
    wait_for("a launch", lambda: kube.get(new)["spec"].get("providerID"), PATIENCE)
    assert kube.exists(bare)

    ec2.settle()
    kube.patch(bare, {"metadata": {"labels": {"woken": "true"}}})  # else it waits 30 seconds
    wait_for("the deletion", lambda: not kube.exists(bare), PATIENCE)
    assert provider.running
    assert provider.log.count(PANIC) == 3
    assert states(aws) == ["terminated", "running"]


@pytest.mark.parametrize("stripped", [False, True], ids=["as created", "after a removal"])
def test_the_provider_deletes_a_machine_that_we_admitted(stripped, aws_guard, aws, kube, stock):
    guarded = unrecorded(kube, aws)
    if stripped:
        remove_annotations(kube, guarded)
    kube.delete(guarded).check()
    provider = stock.start(CAPA)
    wait_for("the deletion", lambda: not (provider.running and kube.exists(guarded)), PATIENCE)
    assert PANIC not in provider.log
    assert not kube.exists(guarded)
    assert states(aws) == ["terminated"]


def test_without_us_a_removal_brings_the_panic_back(aws_guard, aws, kube, stock):
    guarded = unrecorded(kube, aws)
    aws_guard.webhooks.remove()
    remove_annotations(kube, guarded)
    kube.delete(guarded).check()
    provider = stock.start(CAPA)
    assert provider.wait(PATIENCE) == 2
    assert PANIC in provider.log
