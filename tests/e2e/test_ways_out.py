"""With the cloud hung and the stored spec invalid, nothing stands in the way of cleaning up."""

import pytest

from bed import names
from bed.kube.openshift import make_live
from bed.manifests import machine, machine_set, spec_patch
from bed.proxy import faults
from bed.verdict import ANY, assert_admitted, assert_denied

INVALID = {"image": "gone", "flavor": "", "tags": ["a/b"]}
HOOK = {"name": "EtcdQuorumOperator", "owner": "clusteroperator/etcd"}
OTHER_FINALIZER = "example.com/backup"


@pytest.fixture
def master(openstack_cluster):
    stuck = machine("openstack", role="master", **INVALID)
    stuck["metadata"]["finalizers"] = [OTHER_FINALIZER]
    stuck["spec"]["lifecycleHooks"] = {"preDrain": [HOOK], "preTerminate": [HOOK]}
    return make_live(openstack_cluster, openstack_cluster.create(stuck).check())


@pytest.fixture
def workers(openstack_cluster):
    return openstack_cluster.create(machine_set("openstack", replicas=3, **INVALID)).check()


@pytest.fixture
def cloud(master, workers, openstack_front, product):
    """Hung, before a server that starts after the objects were stored."""
    openstack_front.inject(faults.hang())
    product.serve("--refresh-interval", "0s")
    return openstack_front


def test_a_user_gets_out_with_no_cloud_call(cloud, master, workers, kube, subtests):
    def without_hook(stage):
        return {"spec": {"lifecycleHooks": {stage: None}}}

    def finalizers(*left):
        return {"metadata": {"finalizers": list(left)}}

    label = {"metadata": {"labels": {"team": "platform"}}}
    steps = {
        "label a set": lambda: kube.patch(workers, label),
        "scale down by an edit": lambda: kube.patch(workers, {"spec": {"replicas": 2}}),
        "scale down": lambda: kube.scale(workers, 1),
        "scale to zero": lambda: kube.scale(workers, 0),
        "delete a set": lambda: kube.delete(workers),
        "label a Machine": lambda: kube.patch(master, label),
        "remove a hook": lambda: kube.patch(master, without_hook("preDrain")),
        "remove one finalizer of two": lambda: kube.patch(
            master, finalizers(names.FINALIZER), dry_run=True
        ),
        "delete a Machine": lambda: kube.delete(master),
        "remove a hook while deleting": lambda: kube.patch(master, without_hook("preTerminate")),
        "remove one of two while deleting": lambda: kube.patch(master, finalizers(names.FINALIZER)),
        "remove the last finalizer": lambda: kube.patch(master, finalizers()),
    }
    for title, step in steps.items():
        with subtests.test(title):
            result = step()
            assert_admitted(result, warnings=ANY)
            assert "fact-unknown" not in {warning.rule for warning in result.warnings}
            assert cloud.calls() == []
    assert not kube.exists(master)


def test_controllers_are_warned_and_never_kept_waiting(cloud, master, workers, kube, subtests):
    for user in (
        names.MACHINE_CONTROLLER,
        "system:serviceaccount:openshift-machine-config-operator:machine-config-controller",
        "system:serviceaccount:kube-system:generic-garbage-collector",
    ):
        with subtests.test(user):
            controller = kube.as_user(user)
            created = controller.create(machine("openstack", **INVALID))
            assert_admitted(created, warnings=ANY)
            assert "is required" in created.said("openstack-flavor-missing")
            for obj, patch in (
                (master, {"spec": {"providerID": "openstack:///another"}}),
                (workers, spec_patch(workers, image="rhcos-4.6")),
            ):
                assert_admitted(controller.patch(obj, patch, dry_run=True), warnings=ANY)
            assert_admitted(controller.scale(workers, 9, dry_run=True), warnings=ANY)
            assert cloud.calls() == []


def test_what_would_block_or_misdirect_a_deletion_is_still_denied(cloud, master, kube):
    result = kube.patch(master, {"spec": {"providerID": "openstack:///another"}})
    assert_denied(result, {("provider-id-changed", "spec.providerID")}, warnings=ANY)

    kube.delete(master).check()
    late = {"spec": {"lifecycleHooks": {"preDrain": [HOOK, {"name": "Late", "owner": "ops"}]}}}
    fault = ("hook-added-while-deleting", "spec.lifecycleHooks.preDrain")
    assert_denied(kube.patch(master, late), {fault}, warnings=ANY)
    assert cloud.calls() == []
