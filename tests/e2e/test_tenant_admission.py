"""What the API server admits of Cluster API and HyperShift, though the image is gone."""

import copy
import itertools

import pytest

from bed.kube.client import ref
from bed.kube.cluster_api import NEW, OLD
from bed.policies import enact
from bed.proxy import faults
from bed.tenant import CLUSTER, CLUSTER_LABEL, PAUSED, TEMPLATE_LINK, AwsTenant
from bed.verdict import ANY, assert_admitted, assert_denied, pairs

GONE = {"ami": {"id": "ami-0fffffffffffffff0"}}
AT_LINK = [("aws-ami-not-found", TEMPLATE_LINK)]
CAPI_MANAGER = "system:serviceaccount:capi-system:capi-manager"


def annotated(obj, key):
    obj["metadata"]["annotations"] = {key: ""}
    return obj


def without_status(obj):
    return {key: value for key, value in obj.items() if key != "status"}


@pytest.fixture
def tenant(aws_tenant):
    aws_tenant.store(aws_tenant.template("stale", **GONE))
    return aws_tenant


@pytest.mark.parametrize("capi_version", [OLD, NEW])
def test_whichever_completes_the_links_is_denied(aws_tenant, management, product):
    product.serve(*aws_tenant.flags)

    assert_admitted(management.create(aws_tenant.template("first", **GONE)))
    denied = management.create(aws_tenant.deployment("a", template="first"))
    assert_denied(denied, AT_LINK, ANY)
    assert 'in AWSMachineTemplate "first", spec.template.spec.ami.id' in denied.message

    early = management.create(aws_tenant.deployment("b", template="last"))
    assert_admitted(early, [("link-not-found", TEMPLATE_LINK)])
    late = management.create(aws_tenant.template("last", **GONE))
    assert_denied(late, [("aws-ami-not-found", "spec.template.spec.ami.id")], ANY)
    assert_admitted(management.create(aws_tenant.template("last")), ANY)


def test_a_sound_cluster_is_admitted_in_any_order(aws_tenant, management, product):
    product.serve(*aws_tenant.flags)

    def objects(name):
        return [
            aws_tenant.cluster(name),
            aws_tenant.provider_cluster(name),
            aws_tenant.template(name),
            aws_tenant.deployment(name, template=name, cluster=name),
        ]

    for number, order in enumerate(itertools.permutations(range(4))):
        made = objects(f"order-{number}")
        for index in order:
            assert_admitted(management.create(without_status(made[index])), ANY)


@pytest.mark.parametrize("capi_version", [OLD, NEW])
def test_clusterctl_move_passes_with_no_cloud_call(tenant, management, aws_proxy, product):
    """The steps of clusterctl's mover in the target, and then in the source."""
    server = product.serve(*tenant.flags)
    never = {"name": "never", "expression": "false"}
    spec = {"match": {"families": ["ClusterAPI"]}, "validations": [never]}
    enact(management, server, ref("MachinePolicy", "strict", spec=spec))
    aws_proxy.inject(faults.hang())
    mover = management.as_user("alice")
    instance = {"providerID": "aws:///us-east-1a/i-0aaaaaaaaaaaaaaaa"}
    cluster = without_status(tenant.cluster("moved", paused=True))
    owned = [
        without_status(tenant.provider_cluster("moved")),
        tenant.control_plane(template="old", cluster="moved"),
        tenant.deployment("moved", template="old", cluster="moved"),
        tenant.template("old", **GONE),
        tenant.deployment("moved-1", template="old", cluster="moved", kind="MachineSet"),
        tenant.machine("moved-1-a", cluster="moved", **instance),
        tenant.provider_machine("moved-1-a", **GONE, **instance),
    ]

    for obj in (cluster, *owned):
        assert_admitted(mover.create(obj), ANY)
    assert_admitted(mover.patch(cluster, {"spec": {"paused": False}}))
    assert_admitted(mover.patch(cluster, {"spec": {"paused": True}}))
    for obj in reversed(owned):
        mark = {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}
        assert_admitted(mover.patch(obj, {"metadata": {"annotations": mark}}), ANY)
        assert_admitted(mover.delete(obj), ANY)
    assert not aws_proxy.requests


def test_only_a_users_live_launch_is_denied(tenant, management, product, subtests):
    product.serve(*tenant.flags)

    def stale(name):
        return tenant.deployment(name, template="stale")

    topologys = annotated(stale("dry"), "topology.cluster.x-k8s.io/dry-run")
    mirror = annotated(tenant.provider_machine("mirror", **GONE), PAUSED)
    mirror["metadata"]["labels"] = {CLUSTER_LABEL: CLUSTER}
    own_account = management.as_user(f"system:serviceaccount:{tenant.namespace}:capi-manager")

    for name, result in {
        "paused": management.create(annotated(stale("paused"), PAUSED)),
        "unpaused": management.patch(stale("paused"), {"metadata": {"annotations": None}}),
        "a paused mirror": management.create(mirror),
        "a topology dry run": management.apply(topologys, dry_run=True),
        "a placeholder": management.create(tenant.template("class", instanceType="REPLACEME")),
        "a controller": management.as_user(CAPI_MANAGER).create(stale("written")),
    }.items():
        with subtests.test(name):
            assert_admitted(result, ANY)
    for name, result in {
        "a user's dry run": management.create(stale("a"), dry_run=True),
        "only the annotation": management.create(topologys),
        "a tenant's service account": own_account.create(stale("b")),
    }.items():
        with subtests.test(name):
            assert_denied(result, AT_LINK, ANY)


def test_every_set_can_be_scaled_and_deleted(tenant, management, aws_proxy, product):
    sets = {
        TEMPLATE_LINK: tenant.deployment(template="stale", replicas=3),
        "spec.machineTemplate.spec.infrastructureRef": tenant.control_plane(template="stale"),
        "spec.platform.aws.ami": tenant.node_pool(replicas=3, ami=GONE["ami"]["id"]),
    }
    tenant.store(*sets.values())
    product.serve(*tenant.flags, "--refresh-interval", "0s")

    for obj in sets.values():
        assert_admitted(management.scale(obj, 1), ANY)
    assert not aws_proxy.requests
    for field, obj in sets.items():
        grown = management.scale(obj, 5)
        assert_admitted(grown, ANY)
        assert ("aws-ami-not-found", field) in pairs(grown.warnings)
        assert_admitted(management.delete(obj))


def test_nothing_is_mutated(management, aws, aws_proxy, product):
    tenant = AwsTenant(management, aws)
    tenant.store(*tenant.surroundings())
    server = product.serve(*tenant.flags)
    defaults = {"aws": {"tags": [{"name": "team", "value": "a"}]}}
    spec = {"match": {"families": ["MachineAPI", "ClusterAPI"]}, "defaults": defaults}
    enact(management, server, ref("MachinePolicy", "keys", spec=spec))

    for obj in (
        tenant.machine("a"),
        tenant.provider_machine("a"),
        tenant.deployment(kind="MachineSet"),
        tenant.node_pool(),
    ):
        stored = management.create(copy.deepcopy(obj)).check()
        assert not {"annotations", "labels"} & stored["metadata"].keys()
        assert server.mutate(obj).patch == []
