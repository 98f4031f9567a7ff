"""CAPO's machines and NodePools, through the API server and against the real OpenStack."""

import uuid

import pytest

from bed import manifests
from bed.kube.cluster_api import NEW, OLD
from bed.manifests import DROP
from bed.openstack.project import SECURITY_GROUP
from bed.support import unique, wait_for
from bed.tenant import CLUSTER, TEMPLATE_LINK
from bed.verdict import assert_admitted, assert_denied

SPEC = "spec.template.spec"
POOL = "spec.platform.openstack"


def eventually_admitted(kube, obj):
    """A denial may rest on an absence that is two seconds old."""
    wait_for("the denial to be lifted", lambda: kube.create(obj, dry_run=True).allowed, timeout=10)
    assert_admitted(kube.create(obj))


def judged(tenant, **changes):
    """The verdict on an edit of the template that a stored deployment uses."""
    return tenant.kube.apply(tenant.template(**changes), dry_run=True)


@pytest.fixture
def guarded(openstack_tenant, product):
    openstack_tenant.store(openstack_tenant.deployment())
    product.serve(*openstack_tenant.flags)
    return openstack_tenant


@pytest.mark.parametrize("capi_version", [NEW, OLD])
def test_a_wrong_image_or_flavor_is_refused_until_the_cloud_has_it(
    openstack_tenant, openstack, product
):
    tenant, kube = openstack_tenant, openstack_tenant.kube
    image, flavor = unique("ubuntu"), unique("flavor")
    tenant.store(
        tenant.template("new-image", image={"filter": {"name": image}}),
        tenant.template("new-flavor", flavor=tenant.flavor(flavor)),
    )
    product.serve(*tenant.flags)

    deployment = tenant.deployment("a", template="new-image")
    result = kube.create(deployment)
    assert_denied(result, {("openstack-image-not-found", TEMPLATE_LINK)})
    assert f'"new-image", {SPEC}.image.filter.name: ' in result.said("openstack-image-not-found")
    openstack.upload_image(image)
    eventually_admitted(kube, deployment)

    deployment = tenant.deployment("b", template="new-flavor")
    result = kube.create(deployment)
    assert_denied(result, {("openstack-flavor-not-found", TEMPLATE_LINK)})
    field = "flavor.filter.name" if tenant.version == NEW else "flavor"
    assert f'"new-flavor", {SPEC}.{field}: ' in result.said("openstack-flavor-not-found")
    openstack.flavor(flavor)
    eventually_admitted(kube, deployment)


def test_a_node_pool_is_refused_until_the_cloud_has_its_image_and_flavor(guarded, openstack):
    kube, image, flavor = guarded.kube, unique("rhcos"), unique("flavor")
    assert_admitted(kube.create(guarded.node_pool("of-the-release", imageName=DROP)))

    pool = guarded.node_pool(imageName=image, flavor=flavor)
    no_image = ("openstack-image-not-found", f"{POOL}.imageName")
    no_flavor = ("openstack-flavor-not-found", f"{POOL}.flavor")
    assert_denied(kube.create(pool), {no_image, no_flavor})
    openstack.upload_image(image)
    openstack.flavor(flavor)
    eventually_admitted(kube, pool)


def test_images_are_found_as_glance_finds_them(guarded, openstack):
    hidden = openstack.upload_image("hidden", os_hidden=True, tags=["stable"])
    openstack.upload_image("ubuntu", tags=["stable", "1.34"])
    openstack.upload_image("ubuntu", tags=["1.34"])
    neighbour = openstack.neighbour()
    private = neighbour.seeded["images"]["rhcos-4.5"]
    offered = neighbour.upload_image("offered")["id"]
    neighbour.post("glance", f"/v2/images/{offered}/members", {"member": openstack.project_id})

    for image in (
        {"id": hidden["id"]},
        {"id": offered},
        {"filter": {"name": "ubuntu", "tags": ["stable"]}},
        {"filter": {"tags": ["stable"]}},
        {"filter": {"tags": ["1.34", "stable"]}},
    ):
        assert_admitted(judged(guarded, image=image))
    for image, rule, field in (
        ({"id": private}, "not-found", "id"),
        ({"id": str(uuid.uuid4())}, "not-found", "id"),
        ({"filter": {"name": "hidden"}}, "not-found", "filter.name"),
        ({"filter": {"name": "ubuntu", "tags": ["1.35"]}}, "not-found", "filter"),
        ({"filter": {"name": "ubuntu"}}, "duplicated", "filter.name"),
        ({"filter": {"tags": ["1.34"]}}, "duplicated", "filter"),
    ):
        fault = (f"openstack-image-{rule}", f"{SPEC}.image.{field}")
        assert_denied(judged(guarded, image=image), {fault})


def test_a_flavor_id_is_taken_as_nova_takes_it(guarded, openstack):
    assert_admitted(judged(guarded, flavor={"id": openstack.flavor()["id"]}))
    for wrong in ("m1.large", openstack.flavor(granted=False)["id"]):
        fault = ("openstack-flavor-not-found", f"{SPEC}.flavor.id")
        assert_denied(judged(guarded, flavor={"id": wrong}), {fault})


def test_filters_are_those_that_neutron_takes(guarded, openstack):
    network = openstack.network("storage", tags=["a", "b"], description="fast")["id"]
    openstack.subnet("storage", network, "10.1.0.0/24")
    mine = {"projectID": openstack.project_id}
    wanted = mine | {"tagsAny": ["a", "z"], "notTags": ["a", "z"], "description": "fast"}
    subnet = {"filter": {"cidr": "10.1.0.0/24", "gatewayIP": "10.1.0.1", "ipVersion": 4}}
    port = {"network": {"filter": wanted}, "fixedIPs": [{"subnet": subnet}]}
    groups = [{"filter": mine | {"name": SECURITY_GROUP}}]
    assert_admitted(judged(guarded, ports=[{}, port], securityGroups=groups))

    excluded = {"network": {"filter": wanted | {"notTagsAny": ["b", "z"]}}}
    result = judged(
        guarded, ports=[excluded], securityGroups=[*groups, {"filter": {"tags": ["a"]}}]
    )
    faults = {
        ("openstack-network-not-found", f"{SPEC}.ports[0].network.filter"),
        ("openstack-security-group-not-found", f"{SPEC}.securityGroups[1].filter"),
    }
    assert_denied(result, faults)


def test_a_machines_own_identity_looks_in_its_own_project(guarded, openstack, openstack_front):
    other = openstack.neighbour()
    other.upload_image("theirs")
    clouds = {"clouds.yaml": other.clouds_yaml(openstack_front.auth_url)}
    guarded.store(manifests.secret("other", clouds, guarded.namespace))
    theirs = {"image": {"filter": {"name": "theirs"}}}
    fault = ("openstack-image-not-found", f"{SPEC}.image.filter.name")
    assert_denied(judged(guarded, **theirs), {fault})

    theirs["identityRef"] = {"name": "other", "cloudName": "openstack"}
    # That project cannot put a port on the cluster's network.
    wait_for("the Secret to be read", lambda: not judged(guarded, **theirs).allowed)
    assert_denied(judged(guarded, **theirs), {("openstack-network-not-found", SPEC)})
    ports = [{"network": {"id": other.seeded["networks"]["machines"]}}]
    assert_admitted(judged(guarded, ports=ports, **theirs))


def test_a_managed_group_is_missing_only_once_the_cluster_is_provisioned(
    openstack_tenant, openstack, product
):
    tenant, kube = openstack_tenant, openstack_tenant.kube
    group = f"k8s-cluster-{tenant.namespace}-{CLUSTER}-secgroup-worker"
    cluster = tenant.provider_cluster(
        network=DROP, managedSubnets=[{"cidr": "10.6.0.0/24"}], managedSecurityGroups={}
    )
    status = cluster.pop("status")
    kube.delete(cluster).check()
    tenant.store(cluster, tenant.template("new", securityGroups=[{"filter": {"name": group}}]))
    product.serve(*tenant.flags)
    deployment = tenant.deployment(template="new")
    assert_admitted(kube.create(deployment, dry_run=True))

    kube.set_status(cluster, status)
    wait_for("the status to be seen", lambda: not kube.create(deployment, dry_run=True).allowed)
    assert_denied(kube.create(deployment), {("openstack-security-group-not-found", TEMPLATE_LINK)})
    openstack.security_group(group)
    eventually_admitted(kube, deployment)
