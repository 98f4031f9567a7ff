"""`machineguard images`: each image with its users, and that doubt never reads as "unused"."""

import json

import pytest

from bed import manifests, names, ports
from bed.aws import amis, wire
from bed.aws.replies import ec2_reply
from bed.fleet import LAB, PROD, Fleet, of
from bed.kube.cleanup import clean
from bed.kube.client import Kube
from bed.kube.openshift import make_live, set_cluster_version, set_infrastructure
from bed.manifests import DROP, control_plane_machine_set, machine, machine_set
from bed.manual import Page
from bed.proxy import faults
from bed.support import REPOSITORY, wait_for


class Listing:
    def __init__(self, run):
        assert run.stdout, run.stderr
        self.status, self.json = run.returncode, run.json()
        self.images = self.json["images"]

    def __getitem__(self, name_or_id):
        (image,) = (it for it in self.images if name_or_id in (it["name"], it["id"]))
        return image

    def users(self, name_or_id):
        return {(user["kind"], user["name"]) for user in self[name_or_id]["usedBy"]}

    def by_usage(self, usage):
        return {it["name"] for it in self.images if it["usage"] == usage}

    def flags(self):
        flagged = ((it["name"], flag) for it in self.images for flag in it["flags"])
        return {(name, flag["flag"], flag["blocksLaunch"]) for name, flag in flagged}

    def missing(self):
        return {(it["reference"], it["blocksLaunch"]) for it in self.json["missing"]}


def on_cluster(product, *words):
    return product.run(*words, "--kubeconfig", product.kube.kubeconfig)


def images(product, *words):
    return Listing(on_cluster(product, "images", "-o", "json", *words))


def assert_impact_agrees(product, listing):
    for image in listing.images:
        run = on_cluster(product, "impact", "image", image["id"], "-o", "json")
        found = {(it["object"]["name"], it["field"]) for it in run.json()["dependents"]}
        found |= {(it["name"], None) for it in run.json()["instances"]}
        assert found == {(it["name"], it.get("field")) for it in image["usedBy"]}, image["name"]
        assert run.returncode == {"unused": 0, "in-use": 1, "unknown": 2}[image["usage"]]


def saved(product, name, obj):
    path = product.folder / name
    path.write_text(json.dumps(obj))
    return path


def test_every_kind_of_user_is_found(openstack_cluster, openstack, product, kube):
    for name in ("on-volume", "default", "theirs", "in-git", "spare"):
        openstack.upload_image(name)
    master = machine("openstack", "master-0", role="master")
    make_live(kube, kube.create(master).check(), openstack.boot("master-0")["id"])
    kube.create(control_plane_machine_set("openstack")).check()
    volume = {"sourceUUID": "on-volume", "diskSize": 25}
    kube.create(machine_set("openstack", "workers", replicas=0, rootVolume=volume)).check()
    policy = {"apiVersion": "machineguard.io/v1alpha1", "kind": "MachinePolicy"}
    policy |= {
        "metadata": {"name": "gpu"},
        "spec": {"defaults": {"openstack": {"image": "default"}}},
    }
    kube.create(policy).check()
    mark = {"openshiftClusterID": PROD}
    openstack.boot("prod-master-0", image="theirs", root_volume=1, metadata=mark)

    listing = images(product)
    assert (listing.status, listing.flags(), listing.missing()) == (0, set(), set())
    assert listing.users("rhcos-4.5") == {
        ("ControlPlaneMachineSet", "cluster"),
        ("Machine", "master-0"),
    }
    assert listing.users("on-volume") == {("MachineSet", "workers")}
    assert listing.users("default") == {("MachinePolicy", "gpu")}
    assert listing.users("theirs") == {("Instance", "prod-master-0")}
    assert listing["theirs"]["usedBy"][0]["clusters"] == [PROD]
    assert listing.by_usage("unused") == {"in-git", "rhcos-lab", "spare"}
    assert listing["spare"]["usedBy"] == []
    assert_impact_agrees(product, listing)
    shown = next(Page("docs/how-to/find-unused-images.md").examples())
    shown.assert_matches(on_cluster(product, "images").stdout)

    first = saved(product, "next.json", machine_set("openstack", "next", image="in-git"))
    second = saved(product, "typo.json", machine_set("openstack", "typo", image="rhcos-45"))
    listing = images(product, "--manifests", first, "--manifests", second)
    assert listing.by_usage("unused") == {"rhcos-lab", "spare"}
    assert [it["file"] for it in listing["in-git"]["usedBy"]] == [str(first)]
    assert (listing.status, listing.missing()) == (1, {("rhcos-45", True)})


def test_faults_of_images_in_use_are_flagged(openstack_cluster, openstack, product, kube):
    set_cluster_version(kube, "4.18.1")
    for name in ("off", "off-and-idle", "hidden", "twin", "twin", "idle-twin", "idle-twin"):
        openstack.upload_image(name)
    openstack.deactivate_image("off")
    openstack.deactivate_image("off-and-idle")
    openstack.hide_image("hidden")
    make_live(kube, kube.create(machine("openstack", "old", image="long-gone")).check())
    kube.create(machine_set("openstack", "workers")).check()
    listing = images(product)
    assert (listing.status, listing.missing()) == (0, {("long-gone", False)})
    assert listing.flags() == {("rhcos-4.5", "outdated", False)}

    for name in ("off", "hidden", "twin", "rhcos-lab"):
        kube.create(machine_set("openstack", name, image=name)).check()
    kube.create(machine("openstack", "master-0", role="master", image="gone")).check()
    listing = images(product)
    assert (listing.status, listing.missing()) == (1, {("long-gone", False), ("gone", True)})
    assert listing.flags() == {
        ("rhcos-4.5", "outdated", False),
        ("off", "deactivated", True),
        ("hidden", "hidden", True),
        ("twin", "duplicated", True),
    }
    assert listing.by_usage("unused") == {"off-and-idle", "idle-twin"}
    assert_impact_agrees(product, listing)


def test_another_projects_image_is_listed_only_in_use(openstack_cluster, openstack, product, kube):
    other = openstack.neighbour()
    for name in ("lent", "offered"):
        members = f"/v2/images/{other.upload_image(name, visibility='shared')['id']}/members"
        other.post("glance", members, {"member": openstack.project_id})
        openstack.put("glance", f"{members}/{openstack.project_id}", {"status": "accepted"})
    kube.create(machine_set("openstack", "workers", image="lent")).check()
    owned = {it["name"]: it["own"] for it in images(product).images}
    assert owned == {"lent": False, "rhcos-4.5": True, "rhcos-lab": True}


def test_a_shelved_server_needs_its_snapshot(openstack_cluster, openstack, product, kube):
    kube.create(machine_set("openstack")).check()
    path = f"/servers/{openstack.boot('parked')['id']}"
    openstack.post("nova", f"{path}/action", {"shelve": None})
    wait_for("the shelving", lambda: "SHELVED" in openstack.get("nova", path)["server"]["status"])
    assert images(product).users("parked-shelved") == {("Instance", "parked")}


def test_nothing_is_unused_unless_all_was_examined(
    openstack_cluster, openstack, openstack_front, product, kube
):
    assert "--namespace" in on_cluster(product, "images").stderr
    kube.create(machine_set("openstack", "workers")).check()

    def assert_unknown(listing, why):
        assert (listing.status, listing.by_usage("unknown")) == (2, {"rhcos-lab"})
        assert listing.by_usage("in-use") == {"rhcos-4.5"}
        assert why in " ".join(listing.json["unsearched"])

    with openstack_front.inject(faults.status(503), service="nova"):
        assert_unknown(images(product), "instances")
    with openstack_front.inject(faults.status(503), service="glance"):
        blind = images(product)
        assert (blind.status, blind.images, blind.missing()) == (2, [], set())
    assert_unknown(images(product, "--manifests", product.folder / "nowhere"), "nowhere")
    foreign = saved(product, "prod.json", of(PROD, machine_set("openstack", "theirs")))
    listing = images(product, "--manifests", foreign)
    assert_unknown(listing, PROD)
    assert ("MachineSet", "theirs") in listing.users("rhcos-4.5")
    kube.create(machine_set("openstack", "broken", image={"name": "rhcos-lab"})).check()
    assert_unknown(images(product), "malformed")


def test_calls_grow_with_neither_images_nor_objects(
    openstack_cluster, openstack, openstack_front, product, kube
):
    def calls():
        openstack_front.forget()
        assert images(product).status == 0
        return len(openstack_front.calls())

    kube.create(machine_set("openstack")).check()
    few = calls()
    for index in range(30):
        openstack.upload_image(f"spare-{index}", queued=True)
        kube.create(machine("openstack")).check()
    assert calls() == few


@pytest.fixture
def fleet(openstack_cluster, openstack_front, second_control_plane, product):
    """Two clusters in one project."""
    prod = Kube(second_control_plane)
    set_infrastructure(prod, "OpenStack", name=PROD)
    prod.create(manifests.openstack_secret(openstack_front.clouds_yaml())).check()
    openstack_cluster.create(machine_set("openstack", "workers")).check()
    yield Fleet(product, openstack_cluster, prod)
    clean(prod)


def test_other_contexts_count_unless_contexts_are_named(fleet):
    def listed(*words):
        return Listing(fleet.run("images", "-o", "json", *words))

    without_machines = listed()
    assert (without_machines.status, without_machines.by_usage("unused")) == (0, {"rhcos-lab"})
    idle = machine_set("openstack", "idle", replicas=0, image="rhcos-lab")
    fleet.prod.create(of(PROD, idle)).check()
    for words in ((), ("--all-contexts",), ("--context", "lab", "--context", "prod")):
        listing = listed(*words)
        (user,) = listing["rhcos-lab"]["usedBy"]
        assert (listing.status, user["context"], user["clusters"]) == (0, "prod", [PROD])
        assert [it["infraId"] for it in listing.json["clusters"]] == [LAB, PROD]

    fleet.add_server("dead", ports.closed_port())
    del fleet.contexts["prod"]
    listing = listed()
    assert (listing.status, listing.by_usage("unknown")) == (2, {"rhcos-lab"})
    assert listing.json["unsearched"][0].startswith("context dead: ")
    assert "name each with --context" in fleet.run("images").stdout
    alone = listed("--context", "lab")
    assert (alone.status, alone.by_usage("unused")) == (0, {"rhcos-lab"})


def test_a_credential_plugin_runs_only_for_a_context_that_is_named(fleet, tmp_path):
    ran = tmp_path / "ran"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch"}
    user = {"exec": plugin | {"args": [str(ran)]}}
    fleet.add_user("sso", "prod", user)
    assert fleet.run("images").returncode == 0, "another context leads to that cluster"
    del fleet.contexts["prod"]
    listing = Listing(fleet.run("images", "-o", "json"))
    assert (listing.status, listing.by_usage("unknown")) == (2, {"rhcos-lab"})
    assert listing.json["unsearched"][0].startswith("context sso: its credential plug-in")
    assert not ran.exists()
    fleet.run("images", "--context", "lab", "--context", "sso")
    assert ran.exists()


def test_a_cluster_on_another_cloud_does_not_count(fleet):
    set_infrastructure(fleet.prod, "AWS", name=PROD)
    fleet.prod.create(of(PROD, machine_set("aws"))).check()
    listing = Listing(fleet.run("images", "-o", "json"))
    assert (listing.status, listing.by_usage("unused")) == (0, {"rhcos-lab"})


def test_amis_are_found_by_id_by_filters_and_by_instances(aws_cluster, aws_scene, product, kube):
    set_cluster_version(kube, "4.19.1")
    kube.create(control_plane_machine_set("aws")).check()
    by_name = {"filters": [{"name": "name", "values": ["rhcos-*-x86_64"]}]}
    kube.create(machine_set("aws", "newest", ami=by_name)).check()
    aws_scene.instance("bastion", {}, ImageId=amis.BIOS_ONLY)
    listing = images(product)
    assert (listing.status, listing.flags()) == (0, set())
    assert listing.users(amis.X86_64) == {
        ("ControlPlaneMachineSet", "cluster"),
        ("MachineSet", "newest"),
    }
    assert listing.users(amis.X86_64_NEWER) == {("MachineSet", "newest")}
    assert listing.users(amis.BIOS_ONLY) == {("Instance", "bastion")}
    assert listing[amis.ARM64]["usage"] == "unused"
    assert_impact_agrees(product, listing)

    kube.create(machine_set("aws", "off", ami={"id": amis.DISABLED})).check()
    kube.create(machine_set("aws", "gone", ami={"id": amis.MISSING})).check()
    listing = images(product)
    assert (listing.status, listing.missing()) == (1, {(amis.MISSING, True)})
    assert listing.flags() == {("disabled", "deactivated", True)}

    kube.create(machine_set("aws", ami={"id": "resolve:ssm:/rhcos"}, blockDevices=DROP)).check()
    listing = images(product)
    assert (listing.status, listing[amis.ARM64]["usage"]) == (2, "unknown")


def test_only_the_match_that_would_launch_is_outdated(aws_cluster, product, kube):
    set_cluster_version(kube, "4.23.0")
    by_name = {"filters": [{"name": "name", "values": ["rhcos-*-x86_64"]}]}
    kube.create(machine_set("aws", ami=by_name)).check()
    assert images(product).flags() == {("rhcos-4.19-x86_64", "outdated", False)}


def test_of_other_accounts_amis_only_those_in_use_are_listed(aws_cluster, aws_proxy, product, kube):
    def owned_by_another(request, forward):
        if request.params.get("Owner.1") == "self":
            return ec2_reply(request, imagesSet="")
        return forward(request)

    aws_proxy.inject(owned_by_another, action="DescribeImages")
    by_name = {"filters": [{"name": "name", "values": ["rhcos-*-x86_64"]}]}
    kube.create(machine_set("aws", ami=by_name)).check()
    kube.create(machine_set("aws", ami={"id": amis.ARM64})).check()
    listed = {it["id"]: it["own"] for it in images(product).images}
    assert listed == {amis.X86_64_NEWER: False, amis.ARM64: False}

    def deprecated(request, forward):
        root = wire.parse(owned_by_another(request, forward))
        for item in root.iterfind("imagesSet/item"):
            wire.child(item, "deprecationTime").text = "2025-07-01T00:00:00.000Z"
        return wire.reply(root)

    aws_proxy.heal()
    aws_proxy.inject(deprecated, action="DescribeImages")
    assert images(product).flags() == {
        ("rhcos-4.19-x86_64", "deprecated", True),
        ("rhcos-4.18-aarch64", "deprecated", False),
    }


def test_an_inventory_and_manifests_need_no_cluster(product):
    deprecated = machine_set("aws", "old", ami={"id": "ami-0de9eca7ed0000001"})
    by_name = {"filters": [{"name": "name", "values": ["*-uefi"]}]}
    words = ["images", "-o", "json", "--inventory", REPOSITORY / "examples/inventory.yaml"]
    for obj in (deprecated, machine_set("aws", "uefi", ami=by_name)):
        words += ["--manifests", saved(product, obj["metadata"]["name"] + ".json", obj)]
    listing = Listing(product.run(*words))
    assert (listing.status, listing.flags()) == (0, {("rhcos-deprecated", "deprecated", False)})
    assert listing.users("rhcos-uefi") == {("MachineSet", "uefi")}
    assert listing["rhcos-aarch64"]["usage"] == "unreferenced"
    assert listing.by_usage("unused") == set()

    alone = Listing(product.run(*words[:5]))
    assert (alone.status, alone["rhcos-uefi"]["usage"]) == (2, "unknown")
    assert alone["rhcos-4.5"]["usage"] == "in-use", "by a recorded server"
    offline = Listing(product.run("images", "-o", "json", "--offline", *words[5:]))
    assert (offline.status, offline.images) == (2, [])


@pytest.mark.alone  # a busy moto takes longer to list everything than `snapshot` waits
def test_a_snapshot_lists_what_the_cloud_does(aws_cluster, product, kube):
    kube.create(machine_set("aws", "workers")).check()
    path = product.folder / "inventory.yaml"
    assert on_cluster(product, "snapshot", "-o", path).returncode == 0
    live, recorded = images(product), images(product, "--inventory", path)
    assert [it["id"] for it in recorded.images] == [it["id"] for it in live.images]
    assert (recorded.status, recorded.by_usage("unused")) == (2, set())


def test_with_no_cluster_your_own_credentials_list_the_images(aws_proxy, aws_scene, product):
    aws_scene.instance("by-hand", {})
    keys = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}
    words = ("images", "-o", "json", "--platform", "aws", "--region", names.AWS_REGION)
    listing = Listing(product.run(*words, env=keys))
    assert listing.users(amis.X86_64) == {("Instance", "by-hand")}
    assert (listing.status, listing[amis.ARM64]["usage"]) == (2, "unknown")
    assert "--platform" in product.run("images").stderr
