"""What the API server stores of a Machine or MachineSet."""

import pytest

from bed import names
from bed.kube.client import ref
from bed.manifests import (
    DROP,
    MACHINE_SPEC,
    SET_SPEC,
    control_plane_machine_set,
    machine,
    machine_set,
    provider_spec,
    spec_patch,
)
from bed.support import wait_for
from bed.verdict import assert_admitted, assert_denied

GUARDED = {"machineguard.io/guarded": "true"}
OPERATOR = f"system:serviceaccount:{names.NAMESPACE}:control-plane-machine-set-operator"
UNDEFAULTED = {
    "cloudName": DROP,
    "cloudsSecret": DROP,
    "userDataSecret": DROP,
    "serverMetadata": None,
}


def test_a_bare_machine_is_stored_with_labels_and_annotations(openstack_guard, kube, subtests):
    for title, maps in (
        ("absent", {}),
        ("null", {"labels": None, "annotations": None}),
        ("empty", {"labels": {}, "annotations": {}}),
    ):
        with subtests.test(title):
            bare = machine("openstack")
            del bare["metadata"]["labels"]
            bare["metadata"] |= maps
            bare["spec"] |= {"metadata": maps} if maps else {}
            assert_admitted(kube.create(bare))
            stored = kube.get(bare)
            assert stored["metadata"]["annotations"] == GUARDED
            assert stored["metadata"]["labels"] == {names.CLUSTER_LABEL: names.INFRA_ID}
            assert stored["spec"]["metadata"] == {"labels": {}, "annotations": {}}


def test_a_controller_creates_a_machine_by_generated_name(openstack_guard, kube):
    worker = machine("openstack")
    worker["metadata"]["generateName"] = worker["metadata"].pop("name")
    stored = assert_admitted(kube.as_user(names.MACHINE_CONTROLLER).create(worker))
    assert stored["metadata"]["annotations"] == GUARDED


def test_a_template_is_annotated_and_its_selector_labels_are_kept(openstack_guard, kube):
    workers = machine_set("openstack")
    labels = workers["spec"]["template"]["metadata"]["labels"]
    labels[names.CLUSTER_LABEL] = "other-abcde"
    workers["spec"]["selector"]["matchLabels"][names.CLUSTER_LABEL] = "other-abcde"
    field = f"spec.template.metadata.labels[{names.CLUSTER_LABEL}]"
    stored = assert_admitted(kube.create(workers), warnings={("cluster-label-foreign", field)})
    assert stored["spec"]["template"]["metadata"] == {"labels": labels, "annotations": GUARDED}
    assert stored["spec"]["selector"] == workers["spec"]["selector"]


def test_a_worker_gets_the_openstack_defaults(openstack_guard, kube):
    for build in (machine, machine_set):
        stored = assert_admitted(kube.create(build("openstack", **UNDEFAULTED)))
        assert provider_spec(stored) == provider_spec(build("openstack", serverMetadata={}))


def test_a_master_on_aws_gets_the_stock_defaults_and_no_more(aws_guard, kube):
    zone_only = {"availabilityZone": names.AWS_ZONES[0]}
    master = machine("aws", role="master", placement=zone_only, credentialsSecret=DROP)
    stored = assert_admitted(kube.create(master, dry_run=True))
    assert provider_spec(stored) == provider_spec(machine("aws", role="master"))


def test_a_masters_provider_spec_is_left_as_it_was(openstack_guard, kube):
    """The ControlPlaneMachineSet operator would replace every master over one added default."""
    for label in (names.ROLE_LABEL, names.TYPE_LABEL):
        master = machine("openstack", role="master", userDataSecret=DROP, serverMetadata=None)
        master["metadata"]["labels"] = {label: "master"}
        stored = assert_admitted(kube.create(master, dry_run=True))
        assert provider_spec(stored) == provider_spec(master)
        assert stored["metadata"]["annotations"] == GUARDED

    masters = control_plane_machine_set("openstack", userDataSecret=DROP, serverMetadata=None)
    assert provider_spec(assert_admitted(kube.create(masters))) == provider_spec(masters)

    nameless = machine("openstack", role="master", cloudName=DROP)
    result = kube.create(nameless)
    assert_denied(result, {("openstack-credentials-missing", f"{MACHINE_SPEC}.cloudName")})


@pytest.mark.parametrize("flags", [(), ("--warn-only",)])
def test_the_control_plane_operators_dry_run_comes_back_as_it_went(
    flags, openstack_cluster, product
):
    kube = openstack_cluster
    kube.create(
        ref("MachinePolicy", "tags", spec={"defaults": {"openstack": {"tags": ["a=b"]}}})
    ).check()
    product.serve(*flags)

    def dry_run(client, obj):
        return provider_spec(client.create(obj, dry_run=True).check())

    wait_for("the policy", lambda: "a=b" in dry_run(kube, machine("openstack"))["tags"])
    operator = kube.as_user(OPERATOR)
    probe = machine("openstack", role="master", userDataSecret=DROP)
    for labels in ({}, {names.CLUSTER_LABEL: names.INFRA_ID}, {names.ROLE_LABEL: "worker"}):
        probe["metadata"] = {
            "generateName": "tmp-machine-dry-run",
            "namespace": names.NAMESPACE,
            "labels": labels,
        }
        assert dry_run(operator, probe) == provider_spec(probe)


def test_the_operator_gets_only_the_aws_defaults_that_the_masters_have(aws_cluster, product):
    kube = aws_cluster
    older = machine("aws", role="master", credentialsSecret=DROP)
    provider_spec(older)["userDataSecret"] = {"name": "worker-user-data"}
    kube.create(older).check()
    product.serve()

    probe = machine("aws", role="master", credentialsSecret=DROP, userDataSecret=DROP)
    stored = kube.as_user(OPERATOR).create(probe, dry_run=True).check()
    assert provider_spec(stored) == provider_spec(older)
    assert "credentialsSecret" in provider_spec(kube.create(probe, dry_run=True).check())


def test_a_machine_restored_on_an_unknown_release_keeps_its_spec(openstack_guard, kube):
    restored = machine("openstack", userDataSecret=DROP)
    restored["metadata"]["annotations"] = {"instance-status": "{}"}
    restored["spec"]["metadata"] = {}
    stored = assert_admitted(kube.create(restored))
    assert stored["spec"]["metadata"] == {}
    assert provider_spec(stored) == provider_spec(restored)


def test_an_update_cannot_leave_a_machine_without_annotations(openstack_guard, kube):
    worker = assert_admitted(kube.create(machine("openstack")))
    for client in (kube, kube.as_user(names.MACHINE_CONTROLLER)):
        stripped = assert_admitted(client.patch(worker, {"metadata": {"annotations": None}}))
        assert stripped["metadata"]["annotations"] == GUARDED
        assert stripped["spec"] == worker["spec"]

    swap = {"metadata": {"annotations": dict.fromkeys(GUARDED) | {"note": "kept"}}}
    assert assert_admitted(kube.patch(worker, swap))["metadata"]["annotations"] == {"note": "kept"}


def test_unknown_keys_survive_and_are_warned_about_once(openstack_guard, kube):
    workers = machine_set("openstack", availabiltyZone="az1", newer={"nested": [1, None]})
    unknown = {
        ("provider-spec-unknown-key", f"{SET_SPEC}.{key}") for key in ("availabiltyZone", "newer")
    }
    result = kube.create(workers)
    assert provider_spec(assert_admitted(result, unknown)) == provider_spec(workers)
    assert len(result.warnings) == len(unknown)

    # The stock mutator may run next and delete the keys, so validation alone would be too late.
    mutated = openstack_guard.mutate(workers)
    assert_admitted(mutated, unknown)
    assert 'did you mean "availabilityZone"?' in mutated.said("provider-spec-unknown-key")


def test_the_patch_only_adds_is_idempotent_and_calls_no_cloud(openstack_guard, openstack_front):
    for build in (machine, machine_set):
        first = openstack_guard.mutate(build("openstack", **UNDEFAULTED))
        assert {step["op"] for step in first.patch} == {"add"}
        assert openstack_guard.mutate(first.object).patch == []
    assert openstack_front.calls() == []


def test_gitops_sees_no_drift(openstack_guard, kube):
    """Nulls stay, a second apply changes nothing, and a set's update is not patched."""
    workers = machine_set("openstack", metadata={"creationTimestamp": None})
    first = assert_admitted(kube.apply(workers))
    assert provider_spec(first) == provider_spec(workers)
    assert assert_admitted(kube.apply(workers))["spec"] == first["spec"]

    edited = assert_admitted(kube.patch(workers, spec_patch(workers, userDataSecret=None)))
    assert "userDataSecret" not in provider_spec(edited)
    assert openstack_guard.mutate(edited, old=first).patch == []
