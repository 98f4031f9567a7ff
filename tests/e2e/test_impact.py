"""`machineguard impact`: what depends on something, and that doubt never reads as "unused"."""

from bed import names
from bed.aws import amis
from bed.kube.openshift import set_cluster_version
from bed.manifests import (
    CPMS_SPEC,
    DROP,
    MACHINE_SPEC,
    SET_SPEC,
    by_name_tag,
    control_plane_machine_set,
    machine,
    machine_set,
)
from bed.manual import Page
from bed.proxy import faults


def impact(product, *words):
    return product.run("impact", "--kubeconfig", product.kube.kubeconfig, *words)


def dependents(product, kind, name_or_id):
    run = impact(product, kind, name_or_id, "-o", "json")
    assert run.stdout, run.stderr
    assert run.json()["undetermined"] == []
    found = {(each["object"]["name"], each["field"]) for each in run.json()["dependents"]}
    assert run.returncode == (1 if found else 0)
    return found


def test_the_lost_masters_image_is_in_use_before_and_after_its_deletion(
    openstack_cluster, openstack, product, kube
):
    image = openstack.upload_image("rhcos-doomed")
    volume = {"sourceUUID": "rhcos-doomed", "diskSize": 25}
    kube.create(machine("openstack", "master-0", role="master", image="rhcos-doomed")).check()
    kube.create(machine_set("openstack", "on-volume", rootVolume=volume)).check()
    kube.create(machine_set("openstack", "bystander")).check()
    kube.create(control_plane_machine_set("openstack", image="rhcos-doomed")).check()
    users = {
        ("master-0", f"{MACHINE_SPEC}.image"),
        ("on-volume", f"{SET_SPEC}.rootVolume.sourceUUID"),
        ("cluster", f"{CPMS_SPEC}.image"),
    }
    assert dependents(product, "image", image["id"]) == users
    assert dependents(product, "image", openstack.upload_image("spare")["id"]) == set()
    text = impact(product, "image", "rhcos-doomed").stdout
    Page("docs/how-to/check-before-deleting.md").assert_shows(
        "machineguard impact image rhcos-doomed", text
    )

    openstack.delete_image(image)
    assert dependents(product, "image", "rhcos-doomed") == users
    said = impact(product, "image", "rhcos-doomed").stdout
    assert "without it: it cannot replace a control-plane Machine" in said
    assert said.endswith('"rhcos-doomed" is not in the cloud, and is used by 3 of 4 objects\n')
    # Nothing ties the id to the name any more.
    assert impact(product, "image", image["id"]).returncode == 2


def test_openstack_references_are_followed_through_filters(
    openstack_cluster, openstack, openstack_front, product, kube
):
    network = openstack.network("storage")
    subnet = openstack.subnet("storage-v4", network["id"], tags=["storage"])
    group = openstack.security_group("storage")
    by_tag = [{"subnets": [{"filter": {"tags": "storage"}}]}]
    ports = [{"networkID": network["id"], "securityGroups": [group["id"]]}]
    kube.create(machine_set("openstack", "tag", networks=by_tag, keyName="admin")).check()
    kube.create(machine_set("openstack", "port", ports=ports, flavor="m1.xlarge")).check()
    both = {
        ("tag", f"{SET_SPEC}.networks[0].subnets[0]"),
        ("port", f"{SET_SPEC}.ports[0].networkID"),
    }
    for kind, name_or_id, expected in [
        ("network", "storage", both),
        ("subnet", subnet["id"], both),
        ("security-group", "storage", {("port", f"{SET_SPEC}.ports[0].securityGroups[0]")}),
        ("flavor", openstack.flavor_id("m1.xlarge"), {("port", f"{SET_SPEC}.flavor")}),
        ("key-pair", "admin", {("tag", f"{SET_SPEC}.keyName")}),
        ("subnet", "nobodys", set()),
    ]:
        assert dependents(product, kind, name_or_id) == expected, kind

    openstack_front.inject(faults.status(503), service="neutron")
    run = impact(product, "subnet", "nobodys")
    assert run.returncode == 2
    assert "may be in use" in run.stdout


def test_aws_references_are_followed_into_each_failure_domain(
    aws_cluster, aws, aws_proxy, product, kube
):
    kube.create(machine_set("aws", "workers", keyName=names.AWS_KEY_PAIR)).check()
    kube.create(control_plane_machine_set("aws", instanceType="m6i.2xlarge")).check()
    zone_b, group = names.AWS_ZONES[1], aws.security_groups[names.AWS_SECURITY_GROUPS[1]]
    key_id = aws.ec2.describe_key_pairs()["KeyPairs"][0]["KeyPairId"]

    def everywhere(field):
        return {("workers", f"{SET_SPEC}.{field}"), ("cluster", f"{CPMS_SPEC}.{field}")}

    def domain(index):
        template = CPMS_SPEC.removesuffix(".spec.providerSpec.value")
        return ("cluster", f"{template}.failureDomains.aws[{index}].subnet.filters")

    for kind, name_or_id, expected in [
        ("ami", amis.X86_64, everywhere("ami.id")),
        ("image", "rhcos-4.18-x86_64", everywhere("ami.id")),
        ("ami", amis.ARM64, set()),
        ("instance-type", "m6i.2xlarge", {("cluster", f"{CPMS_SPEC}.instanceType")}),
        ("subnet", aws.subnets[zone_b], {domain(1)}),
        ("network", aws.vpc_id, {("workers", f"{SET_SPEC}.subnet.filters"), domain(0), domain(1)}),
        ("security-group", group, everywhere("securityGroups[1].filters")),
        ("key-pair", key_id, {("workers", f"{SET_SPEC}.keyName")}),
    ]:
        assert dependents(product, kind, name_or_id) == expected, kind

    by_name = impact(product, "network", f"{names.INFRA_ID}-vpc", "-o", "json")
    assert (by_name.returncode, by_name.json()["exists"]) == (2, None)
    aws.ec2.delete_subnet(SubnetId=aws.subnets[zone_b])
    assert dependents(product, "subnet", names.aws_subnet_name(zone_b)) == {domain(1)}
    aws_proxy.inject(faults.aws_error("UnauthorizedOperation", 403))
    assert impact(product, "security-group", group).returncode == 2
    assert dependents(product, "key-pair", "nobodys") == set()


def test_a_parameter_may_stand_for_any_ami(aws_cluster, product, kube):
    kube.create(machine_set("aws", ami={"id": "resolve:ssm:/rhcos"}, blockDevices=DROP)).check()
    run = impact(product, "ami", amis.ARM64, "-o", "json")
    fields = [each["field"] for each in run.json()["undetermined"]]
    assert (run.returncode, fields) == (2, [f"{SET_SPEC}.ami.id"])


def test_a_port_is_on_the_network_of_its_first_unambiguous_subnet(
    openstack_cluster, openstack, product, kube
):
    set_cluster_version(kube, "4.18.1")
    near, far = (openstack.network(name)["id"] for name in ("near", "far"))
    first = openstack.subnet("first", near, cidr="172.16.1.0/24")
    taken = openstack.subnet("second", near, cidr="172.16.2.0/24")
    namesake = openstack.subnet("second", far, cidr="172.16.3.0/24")
    ports = [{"fixedIPs": [{"subnetID": first["id"]}, {"subnetID": taken["id"]}]}]
    loose = [{"fixedIPs": [{"subnetID": first["id"]}, {"ipAddress": "172.16.2.9"}]}]
    kube.create(machine_set("openstack", "exact", ports=ports)).check()
    kube.create(machine_set("openstack", "loose", ports=loose)).check()
    assert dependents(product, "subnet", namesake["id"]) == set()
    second = f"{SET_SPEC}.ports[0].fixedIPs[1]"
    assert dependents(product, "subnet", taken["id"]) == {("exact", second), ("loose", second)}


def test_what_an_old_release_does_not_read_counts(openstack_cluster, openstack, product, kube):
    set_cluster_version(kube, "4.7.60")
    network, image = openstack.network("later")["id"], openstack.upload_image("later")["id"]
    volume = {"sourceUUID": "later", "diskSize": 25}
    changes = {"ports": [{"networkID": network}], "rootVolume": volume}
    kube.create(machine_set("openstack", "old", **changes)).check()
    assert dependents(product, "network", network) == {("old", f"{SET_SPEC}.ports[0].networkID")}
    assert dependents(product, "image", image) == {("old", f"{SET_SPEC}.rootVolume.sourceUUID")}


def test_what_cannot_be_looked_at_is_not_unused(aws_cluster, product, kube):
    def refusal(run):
        assert run.returncode == 2
        return run.stderr + run.stdout

    assert "found no kubeconfig" in refusal(product.run("impact", "ami", amis.ARM64))
    assert "--namespace" in refusal(impact(product, "ami", amis.ARM64))
    assert "empty" in refusal(impact(product, "ami", ""))
    assert "ARN" in refusal(impact(product, "ami", f"arn:aws:ec2:us-east-1::image/{amis.ARM64}"))
    broken = kube.create(machine_set("aws", ami=amis.ARM64)).check()
    assert "malformed" in refusal(impact(product, "ami", amis.ARM64))
    kube.create(machine_set("aws", credentialsSecret={"name": "gone"})).check()
    said = refusal(impact(product, "ami", amis.ARM64))
    assert "gone does not exist" in said
    assert broken["metadata"]["name"] in said


def test_other_namespaces_and_policy_defaults_count(openstack_cluster, openstack, product, kube):
    theirs, default = (openstack.upload_image(name)["id"] for name in ("theirs", "default"))
    kube.create(machine_set("openstack", "workers")).check()
    secret = {"name": "not-ours-to-read"}
    elsewhere = machine_set("openstack", "elsewhere", image="theirs", cloudsSecret=secret)
    elsewhere["metadata"]["namespace"] = "default"
    kube.create(elsewhere).check()
    policy = {
        "apiVersion": "machineguard.io/v1alpha1",
        "kind": "MachinePolicy",
        "metadata": {"name": "images"},
        "spec": {"defaults": {"openstack": {"image": "default"}}},
    }
    kube.create(policy).check()

    assert dependents(product, "image", theirs) == {("elsewhere", f"{SET_SPEC}.image")}
    assert dependents(product, "image", default) == {("images", "spec.defaults.openstack.image")}
    assert dependents(product, "image", "rhcos-lab") == set()


def test_another_clusters_servers_count(
    openstack_cluster, openstack, openstack_front, product, kube
):
    kube.create(machine_set("openstack")).check()
    mark = {"openshiftClusterID": "prod-9q4zt"}
    servers = {
        openstack.boot(image="rhcos-lab", flavor="m1.xlarge", metadata=mark, **boot)["id"]
        for boot in ({}, {"root_volume": 1})
    }
    for words in (("image", "rhcos-lab"), ("flavor", "m1.xlarge")):
        run = impact(product, *words, "-o", "json")
        assert (run.returncode, run.json()["dependents"]) == (1, [])
        assert {instance["id"] for instance in run.json()["instances"]} == servers
    assert "of cluster prod-9q4zt" in impact(product, "image", "rhcos-lab").stdout

    openstack_front.inject(faults.status(503), service="nova")
    blind = impact(product, "image", "nobodys")
    assert (blind.returncode, "could not search instances" in blind.stdout) == (2, True)


def test_an_instance_that_no_spec_explains_counts_on_aws(aws_cluster, aws_scene, product, kube):
    kube.create(machine_set("aws", ami={"id": amis.X86_64_NEWER})).check()
    instance = aws_scene.instance("by-hand", {})
    run = impact(product, "ami", amis.X86_64)
    assert (run.returncode, instance in run.stdout) == (1, True)


def test_the_last_security_group_that_exists_is_needed(aws_cluster, product, kube):
    node = names.AWS_SECURITY_GROUPS[0]
    groups = [by_name_tag(node), by_name_tag("nothing")]
    kube.create(machine_set("aws", "last", securityGroups=groups)).check()
    kube.create(machine_set("aws", "spare")).check()
    found = impact(product, "security-group", node, "-o", "json").json()["dependents"]
    assert {each["object"]["name"]: each["effect"] for each in found} == {
        "last": "it cannot scale up or replace a Machine",
        "spare": "a new instance launches with only what else the spec matches",
    }


def test_server_groups_and_zones_on_openstack(openstack_cluster, openstack, product, kube):
    group, spare = (openstack.server_group(name)["id"] for name in ("spread", "spare"))
    volume = {"sourceUUID": "rhcos-4.5", "diskSize": 25, "availabilityZone": "disks"}
    kube.create(machine_set("openstack", "id", serverGroupID=group, rootVolume=volume)).check()
    named = {"serverGroupName": "spread", "availabilityZone": "az1"}
    kube.create(machine_set("openstack", "name", **named)).check()
    kube.create(control_plane_machine_set("openstack")).check()
    both = {("id", f"{SET_SPEC}.serverGroupID"), ("name", f"{SET_SPEC}.serverGroupName")}
    domain = CPMS_SPEC.replace("spec.providerSpec.value", "failureDomains.openstack[1]")
    in_az1 = {("name", f"{SET_SPEC}.availabilityZone"), ("cluster", f"{domain}.availabilityZone")}
    for kind, name_or_id, expected in [
        ("server-group", group, both),
        ("server-group", "spread", both),
        ("server-group", spare, set()),
        ("zone", "az1", in_az1),
        ("zone", "disks", {("id", f"{SET_SPEC}.rootVolume.availabilityZone")}),
        ("zone", "az9", set()),
    ]:
        assert dependents(product, kind, name_or_id) == expected, name_or_id
    found = impact(product, "server-group", group, "-o", "json").json()["dependents"]
    effects = {each["object"]["name"]: each["effect"] for each in found}
    assert "cannot scale up" in effects["id"]
    assert "makes a new group" in effects["name"]


def test_a_machine_is_in_the_zone_that_the_cloud_chose(openstack_cluster, product, kube):
    placed = machine("openstack", "placed")
    placed["metadata"]["labels"]["machine.openshift.io/zone"] = "az1"
    kube.create(placed).check()
    assert dependents(product, "zone", "az1") == {
        ("placed", "metadata.labels[machine.openshift.io/zone]")
    }


def test_placement_groups_and_zones_on_aws(aws_cluster, aws, product, kube):
    zone_a, zone_b = names.AWS_ZONES[:2]
    kube.create(machine_set("aws", "grouped", placementGroupName="rack")).check()
    by_subnet = {"placement": {"region": names.AWS_REGION}, "subnet": {"id": aws.subnets[zone_b]}}
    kube.create(machine_set("aws", "by-subnet", **by_subnet)).check()
    for kind, name_or_id, expected in [
        ("placement-group", "rack", {("grouped", f"{SET_SPEC}.placementGroupName")}),
        ("placement-group", "other", set()),
        ("zone", zone_a, {("grouped", f"{SET_SPEC}.placement.availabilityZone")}),
        ("zone", zone_b, {("by-subnet", f"{SET_SPEC}.subnet")}),
    ]:
        assert dependents(product, kind, name_or_id) == expected, name_or_id
    assert impact(product, "zone", "use1-az2").returncode == 2
    assert impact(product, "placement-group", "pg-0123456789abcdef0").returncode == 2
