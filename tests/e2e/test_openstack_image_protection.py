"""`machineguard images --protect` and the reconciler's job, against Glance."""

import os
import pty
import subprocess

import pytest
import yaml

from bed import ports, reconciling, uninstall
from bed.fleet import PROD, Fleet, inventory, of
from bed.kube import optional
from bed.kube.cleanup import clean
from bed.kube.client import Kube, ref
from bed.kube.openshift import set_infrastructure
from bed.manifests import machine, machine_set, openstack_secret, spec_patch
from bed.manual import Page
from bed.names import INFRA_ID
from bed.product import binary, environment
from bed.proxy import faults
from bed.support import wait_for

EXECUTE = ("--execute", "--yes")
OURS = f"machineguard-protected-for-cluster:{INFRA_ID}"
THEIRS = f"machineguard-protected-for-cluster:{PROD}"
FILES = f"machineguard-protected-for-manifests:{INFRA_ID}"
INSTALLERS = f"openshiftClusterID={INFRA_ID}"
FREE = (False, set())


@pytest.fixture
def images(product, openstack_cluster):
    return lambda *flags: product.run("images", "--kubeconfig", product.kube.kubeconfig, *flags)


@pytest.fixture
def protect(images):
    """Executes, and gives the action and the protection of each image by its name."""

    def protect(*flags, status=0):
        run = images("--protect", *EXECUTE, "-o", "json", *flags)
        assert run.returncode == status, run.stdout + run.stderr
        return {it["name"]: (it["action"], it["protection"]) for it in run.json()["images"]}

    return protect


@pytest.fixture
def state(openstack):
    def state(name):
        (image,) = openstack.images(name)
        return image["protected"], set(image["tags"])

    return state


@pytest.fixture
def own_credentials(openstack_front, tmp_path):
    clouds = tmp_path / "clouds.yaml"
    clouds.write_text(openstack_front.clouds_yaml())
    return {"OS_CLIENT_CONFIG_FILE": clouds, "OS_CLOUD": "openstack"}


@pytest.fixture
def fleet(openstack_cluster, openstack_front, second_control_plane, product):
    prod = Kube(second_control_plane)
    set_infrastructure(prod, "OpenStack", name=PROD)
    prod.create(openstack_secret(openstack_front.clouds_yaml())).check()
    yield Fleet(product, openstack_cluster, prod)
    clean(prod)


def workers(kube, image, name="workers"):
    return kube.create(machine_set("openstack", name, image=image)).check()


def move(kube, obj, image):
    kube.patch(obj, spec_patch(obj, image=image)).check()


def writes(front):
    return front.calls(lambda it: it.method != "GET", service="glance")


def test_the_masters_image_cannot_be_deleted_and_the_uninstall_finishes(
    images, protect, state, openstack, openstack_front, kube, product, own_credentials
):
    masters = openstack.update_image("rhcos-lab", tags=["team=a"])
    openstack.upload_image(f"{INFRA_ID}-rhcos", tags=[INSTALLERS])
    kube.create(machine("openstack", "master-0", role="master", image="rhcos-lab")).check()
    workers(kube, f"{INFRA_ID}-rhcos")

    planned = images("--protect")
    assert planned.returncode == 0, planned.stderr
    Page("docs/how-to/protect-images.md").assert_shows("machineguard images", planned.stdout)
    unasked = images("--protect", "--execute")
    assert unasked.returncode == 2
    assert "--yes" in unasked.stderr
    assert writes(openstack_front) == []

    installers = {f"{INFRA_ID}-rhcos": ("none", "deleted-by-uninstall")}
    assert protect() == {"rhcos-lab": ("protect", "protected"), **installers}
    assert state("rhcos-lab") == (True, {"team=a", OURS})
    assert state("rhcos-4.5") == FREE
    assert openstack.request("DELETE", "glance", f"/v2/images/{masters['id']}").status == 403
    assert protect() == {"rhcos-lab": ("none", "protected"), **installers}
    assert len(writes(openstack_front)) == 1

    assert uninstall.glance_round(openstack, INFRA_ID) == {f"{INFRA_ID}-rhcos": True}

    def release(infra_id):
        flags = ("--unprotect", "--platform", "openstack", "--infra-id", infra_id, *EXECUTE)
        run = product.run("images", *flags, env=own_credentials)
        assert run.returncode == 0, run.stderr
        return run.stdout

    mistyped = release("demo")
    assert f"held for cluster {INFRA_ID}" in mistyped
    assert mistyped.endswith("No image is held for demo.\n")
    assert release(INFRA_ID).endswith("Changed 1 image.\n")
    assert state("rhcos-lab") == (False, {"team=a"})


def test_protection_is_lifted_only_when_nothing_can_be_using_the_image(
    images, protect, state, openstack, openstack_front, kube
):
    held = (True, {OURS})
    pool = workers(kube, "rhcos-lab")
    protect()
    move(kube, pool, "rhcos-4.5")

    with openstack_front.inject(faults.status(503), service="nova"):
        assert protect(status=2)["rhcos-4.5"] == ("protect", "protected")
    assert images("--protect", *EXECUTE, "--namespace", "default").returncode == 2
    assert state("rhcos-lab") == held

    server = openstack.boot(image="rhcos-lab")
    assert protect()["rhcos-lab"] == ("none", "protected")
    openstack.delete("nova", f"/servers/{server['id']}")
    wait_for("the server to go", lambda: not openstack.get("nova", "/servers")["servers"], 120)
    assert protect()["rhcos-lab"] == ("lift", "unprotected")
    assert (state("rhcos-lab"), state("rhcos-4.5")) == (FREE, held)

    openstack.update_image("rhcos-4.5", protected=False)
    assert protect() == {"rhcos-4.5": ("protect", "protected")}
    assert images("--unprotect", *EXECUTE).returncode == 0
    assert state("rhcos-4.5") == FREE


def test_what_is_somebody_elses_is_left_alone(protect, state, openstack, openstack_front, kube):
    openstack.update_image("rhcos-lab", protected=True)
    openstack.upload_image("unused", protected=True)
    openstack.upload_image("prods", tags=[f"openshiftClusterID={PROD}"])
    openstack.upload_image("stuck", tags=[INSTALLERS], protected=True)
    openstack.boot(image="rhcos-4.5", metadata={"openshiftClusterID": PROD})
    shared = openstack.admin.upload_image(f"shared-with-{openstack.name}")
    openstack.undo.callback(openstack.admin.delete_image, shared)
    members = f"/v2/images/{shared['id']}/members"
    openstack.admin.post("glance", members, {"member": openstack.project_id})
    openstack.put("glance", f"{members}/{openstack.project_id}", {"status": "accepted"})
    for index, image in enumerate(("rhcos-lab", "prods", "stuck", shared["name"])):
        workers(kube, image, f"workers-{index}")

    assert protect() == {
        "rhcos-lab": ("none", "protected-by-others"),
        "prods": ("none", "deleted-by-uninstall"),
        "stuck": ("none", "blocks-uninstall"),
        "rhcos-4.5": ("none", "unprotected"),
        shared["name"]: ("none", "other-owner"),
    }
    assert writes(openstack_front) == []
    assert state("unused") == (True, set())


def test_an_image_that_comes_to_be_deleted_with_a_cluster_is_let_go(
    protect, state, openstack, openstack_front, kube
):
    workers(kube, "rhcos-lab")
    workers(kube, "rhcos-4.5", "others")
    protect()
    openstack.update_image("rhcos-lab", tags=[OURS, THEIRS, INSTALLERS])
    assert uninstall.glance_round(openstack, INFRA_ID) == {"rhcos-lab": False}
    optional.install(kube, "Image")
    hosted = optional.manifest("Image", "rhcos", managedOptions={"onDelete": "detach"})
    hosted = kube.create(hosted | {"status": {"id": openstack.image_id("rhcos-4.5")}}).check()

    with openstack_front.inject(faults.status(503), service="nova"):
        assert protect(status=2) == {
            "rhcos-lab": ("lift", "deleted-by-uninstall"),
            "rhcos-4.5": ("none", "protected"),
        }
    kube.patch(hosted, {"spec": {"managedOptions": None}}).check()
    assert protect()["rhcos-4.5"] == ("lift", "deleted-by-uninstall")
    assert state("rhcos-4.5") == FREE
    assert uninstall.glance_round(openstack, INFRA_ID) == {"rhcos-lab": True}


def test_nothing_is_protected_if_a_controllers_images_cannot_be_listed(
    openstack_cluster, openstack_front, kube, product
):
    workers(kube, "rhcos-lab")
    optional.install(kube, "Image")
    groups = ["", "config.openshift.io", "machine.openshift.io", "machineguard.io"]
    rule = {"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}
    kube.create(ref("ClusterRole", "protector", rules=[rule])).check()
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "protector"}
    account = {"kind": "ServiceAccount", "name": "protector", "namespace": "default"}
    kube.create(ref("ClusterRoleBinding", "protector", roleRef=role, subjects=[account])).check()
    words = ("images", "--kubeconfig", kube.kubeconfig_for("protector", "default"))
    wait_for("the rights", lambda: product.run(*words).returncode == 0)

    run = product.run(*words, "--protect", *EXECUTE)
    assert (run.returncode, writes(openstack_front)) == (2, [])
    assert "which images a controller has to delete" in run.stderr


def test_two_clusters_each_hold_a_shared_image(fleet, state):
    def protect(*flags):
        run = fleet.run("images", "--protect", *EXECUTE, *flags)
        assert run.returncode == 0, run.stdout + run.stderr
        return state("rhcos-lab")

    ours = workers(fleet.lab, "rhcos-lab", "shared")
    theirs = fleet.prod.create(of(PROD, machine_set("openstack", image="rhcos-lab"))).check()
    assert protect("--context", "lab") == (True, {OURS})
    assert protect() == (True, {OURS})
    assert protect("--all-contexts") == (True, {OURS, THEIRS})

    move(fleet.lab, ours, "rhcos-4.5")
    assert protect("--context", "lab") == (True, {THEIRS})
    move(fleet.prod, theirs, "rhcos-4.5")
    assert protect() == (True, {THEIRS})
    assert protect("--all-contexts") == FREE


def test_a_context_that_was_not_named_can_only_keep_a_protection(fleet, state):
    def protect(status):
        run = fleet.run("images", "--protect", *EXECUTE)
        assert run.returncode == status, run.stdout + run.stderr
        return run.stdout

    ours = workers(fleet.lab, "rhcos-4.5")
    theirs = fleet.prod.create(of(PROD, machine_set("openstack", image="rhcos-lab"))).check()
    fleet.add_server("dead", ports.closed_port())
    assert "context dead: " in protect(0)
    assert (state("rhcos-4.5"), state("rhcos-lab")) == ((True, {OURS}), FREE)

    move(fleet.lab, ours, "rhcos-lab")
    assert "name each with --context" in protect(2)
    assert state("rhcos-4.5") == (True, {OURS})
    del fleet.contexts["dead"]
    move(fleet.prod, theirs, "rhcos-4.5")
    assert "something else still uses it" in protect(0)
    assert state("rhcos-4.5") == (True, {OURS})
    move(fleet.prod, theirs, "rhcos-lab")
    protect(0)
    assert (state("rhcos-4.5"), state("rhcos-lab")) == (FREE, (True, {OURS}))


def test_the_last_line_says_when_the_masters_image_is_not_safe(
    images, openstack, openstack_front, kube
):
    def last_line(status=0):
        run = images("--protect", *EXECUTE)
        assert run.returncode == status, run.stdout + run.stderr
        return run.stdout.splitlines()[-1]

    image = openstack.update_image("rhcos-lab", tags=[INSTALLERS])
    kube.create(machine("openstack", "master-0", role="master", image="rhcos-lab")).check()
    assert last_line().endswith(" 1 image in use can still be deleted, and it is the masters'.")
    with openstack_front.inject(faults.status(503), service="glance"):
        assert last_line(2) == "Nothing was changed. Not everything could be searched."
    openstack.delete_image(image)
    assert last_line().endswith(" 1 image in use cannot be found, and it is the masters'.")


def test_the_reconciler_protects_when_asked_and_spares_what_it_cannot_see(
    protect, state, openstack, kube, product, tmp_path
):
    def once(*flags):
        run = reconciling.once(product, kube, *flags)
        assert run.returncode == 0, run.stderr

    def reasons(name):
        topic = f"machineguard.io/topic=image-{openstack.image_id(name)}"
        return [event["reason"] for event in kube.items("Event", "default", labelSelector=topic)]

    for name in ("next", "default"):
        openstack.upload_image(name)
    pool = workers(kube, "rhcos-lab")
    once()
    assert state("rhcos-lab") == FREE
    once("--protect-images")
    assert state("rhcos-lab") == (True, {OURS})

    manifest, policy = tmp_path / "next.yaml", tmp_path / "policy.yaml"
    manifest.write_text(yaml.safe_dump(machine_set("openstack", "next", image="next")))
    defaults = {"defaults": {"openstack": {"image": "default"}}}
    header = {"apiVersion": "machineguard.io/v1alpha1", "kind": "MachinePolicy"}
    policy.write_text(yaml.safe_dump(header | {"metadata": {"name": "image"}, "spec": defaults}))
    protect("--manifests", manifest)
    protect("--policy", policy)
    move(kube, pool, "rhcos-4.5")
    once("--protect-images")
    assert (state("rhcos-lab"), state("rhcos-4.5")) == (FREE, (True, {OURS}))
    assert state("next") == state("default") == (True, {FILES})
    assert reasons("rhcos-lab") == ["ImageProtected", "ImageProtectionLifted"]

    once("--protect-images")
    assert reasons("rhcos-4.5") == ["ImageProtected"]
    manifest.write_text(yaml.safe_dump(machine_set("openstack", "next")))
    assert protect("--manifests", manifest)["next"] == ("lift", "unprotected")


def test_manifests_alone_protect_for_their_own_cluster(
    product, state, openstack_front, own_credentials, tmp_path
):
    def protect(obj, *flags):
        words = ("images", "--protect", "--manifests", "-", *EXECUTE, *flags)
        return product.run(*words, stdin=yaml.safe_dump(obj), env=own_credentials)

    pool = machine_set("openstack", "workers", image="rhcos-lab")
    recorded = protect(pool, *inventory(product, INFRA_ID, "rhcos-lab"))
    assert recorded.returncode == 2
    assert "--inventory" in recorded.stderr
    nameless = protect(of("<infrastructure_id>", pool))
    assert nameless.returncode == 1
    assert "give --infra-id" in nameless.stdout
    assert writes(openstack_front) == []

    assert protect(pool).returncode == 0
    assert state("rhcos-lab") == (True, {FILES})
    # No cluster was asked whether it uses the image.
    assert protect(machine_set("openstack", "workers")).returncode == 0
    assert state("rhcos-lab") == (True, {FILES})


def test_each_image_is_read_again_and_fails_alone(protect, state, openstack, openstack_front, kube):
    openstack.upload_image("refused")
    for index, image in enumerate(("rhcos-lab", "rhcos-4.5", "refused")):
        workers(kube, image, f"workers-{index}")

    def protected_meanwhile(request, forward):
        openstack.update_image("rhcos-lab", protected=True)
        return forward(request)

    openstack_front.inject(protected_meanwhile, path=openstack.image_id("rhcos-lab"), times=1)
    openstack_front.inject(faults.status(403), method="PATCH", path=openstack.image_id("refused"))
    assert protect(status=1) == {
        "rhcos-lab": ("none", "protected-by-others"),
        "rhcos-4.5": ("protect", "protected"),
        "refused": ("protect", "unprotected"),
    }
    assert (state("rhcos-lab"), state("refused")) == ((True, set()), FREE)


def test_only_a_confirmed_plan_that_still_holds_is_executed(
    openstack_cluster, state, kube, tmp_path
):
    def answer(text, meanwhile=lambda: None):
        keyboard, terminal = pty.openpty()
        words = ("images", "--protect", "--execute", "--kubeconfig", kube.kubeconfig)
        with subprocess.Popen(
            [binary("machineguard"), *words],
            env=environment(tmp_path),
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            try:
                assert process.stderr.read(8) == b"Type yes"
                meanwhile()
                os.write(keyboard, f"{text}\n".encode())
                process.communicate(timeout=60)
            finally:
                os.close(keyboard)
                os.close(terminal)
        return process.returncode

    pool = workers(kube, "rhcos-lab")
    assert (answer("no"), state("rhcos-lab")) == (2, FREE)
    assert (answer("yes"), state("rhcos-lab")) == (0, (True, {OURS}))
    move(kube, pool, "rhcos-4.5")
    assert answer("yes", lambda: workers(kube, "rhcos-lab", "late")) == 2
    assert (state("rhcos-lab"), state("rhcos-4.5")) == ((True, {OURS}), FREE)
