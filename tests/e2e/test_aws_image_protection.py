"""`machineguard images --protect` and the reconciler's job, against EC2."""

import json
import shlex
from contextlib import closing

import pytest

from bed import manifests, names, reconciling, uninstall
from bed.aws.amis import ARM64, X86_64, X86_64_NEWER
from bed.aws.deregistration import DISABLE, ENABLE, DeregistrationProtection
from bed.aws.replies import STOCK_ACTUATOR_ACTIONS, access_denied
from bed.kube import optional
from bed.kube.helm import Helm, only
from bed.kube.release import Release
from bed.manual import Page
from bed.names import INFRA_ID
from bed.proxy import faults
from bed.proxy.recorder import Proxy
from bed.support import wait_for

OURS = f"machineguard-protected-for-cluster:{INFRA_ID}"
THEIRS = "machineguard-protected-for-cluster:prod-9q4zt"
UUID = "0b0e6a2c-7d31-4f0b-9a55-3c1d2e4f5a6b"
ON, FREE = "enabled-without-cooldown", ("disabled", set())
JOB = {"reconciler.protectImages.enabled": True}
REQUEST = JOB | {"reconciler.protectImages.credentialsRequest": True}


@pytest.fixture
def client(aws, aws_proxy):
    """Of an EC2 that has deregistration protection, and that `aws_proxy` leads to."""
    with Proxy({"aws": aws.url}) as layer:
        layer.inject(DeregistrationProtection())
        aws_proxy.upstreams["aws"] = layer.url
        yield aws.client("ec2", url=layer.url)


@pytest.fixture
def images(product, aws_cluster, aws_proxy, client):
    return lambda *flags: product.run("images", "--kubeconfig", aws_cluster.kubeconfig, *flags)


@pytest.fixture
def protect(images):
    def protect(*flags, status=0):
        run = images("--protect", "--execute", "--yes", "-o", "json", *flags)
        assert run.returncode == status, run.stdout + run.stderr
        return {it["id"]: (it["action"], it["protection"]) for it in run.json()["images"]}

    return protect


def state(client, image):
    (found,) = client.describe_images(ImageIds=[image])["Images"]
    return found["DeregistrationProtection"], {tag["Key"] for tag in found.get("Tags", [])}


def tag(client, image, key, value):
    client.create_tags(Resources=[image], Tags=[{"Key": key, "Value": value}])


def workers(kube, image):
    return kube.create(manifests.machine_set("aws", ami={"id": image})).check()


def move(kube, obj, image):
    kube.patch(obj, manifests.spec_patch(obj, ami={"id": image})).check()


def refuse_what_the_stock_credentials_lack(proxy):
    proxy.inject(
        access_denied(),
        lambda it: (
            it.aws_scope[0] == names.AWS_SECRET_KEY_ID and it.action not in STOCK_ACTUATOR_ACTIONS
        ),
    )


def test_an_ami_in_use_is_protected_and_then_let_go(images, protect, client, aws_proxy, kube):
    pool = workers(kube, X86_64)
    refuse_what_the_stock_credentials_lack(aws_proxy)
    refused = images("--protect", "--execute", "--yes")
    assert refused.returncode == 1
    assert f"may not call ec2:{ENABLE}" in refused.stdout
    assert "--ambient-credentials" in refused.stderr
    assert state(client, X86_64) == FREE

    assert protect("--ambient-credentials") == {X86_64: ("protect", "protected")}
    assert state(client, X86_64) == (ON, {OURS})
    assert not uninstall.deregisters(client, X86_64)
    assert protect() == {X86_64: ("none", "protected")}

    tag(client, X86_64, "team", "a")
    move(kube, pool, X86_64_NEWER)
    assert protect("--ambient-credentials")[X86_64] == ("lift", "unprotected")
    assert state(client, X86_64) == ("disabled", {"team"})
    assert aws_proxy.calls(action="DeregisterImage") == []

    gone = ("--platform", "aws", "--region", names.AWS_REGION, "--infra-id", INFRA_ID)
    assert images("--unprotect", *gone, "--execute", "--yes").returncode == 0
    assert state(client, X86_64_NEWER) == FREE


def test_the_uninstall_deregisters_all_that_it_selects(images, protect, client, kube):
    selected = {
        X86_64: (f"kubernetes.io/cluster/{INFRA_ID}", "owned"),
        X86_64_NEWER: ("openshiftClusterID", UUID),
    }
    for image in (*selected, ARM64):
        workers(kube, image)
    tag(client, ARM64, f"kubernetes.io/cluster/{INFRA_ID}", "shared")
    tag(client, X86_64, *selected[X86_64])
    assert protect()[X86_64] == ("none", "deleted-by-uninstall")
    tag(client, X86_64_NEWER, *selected[X86_64_NEWER])
    assert protect()[X86_64_NEWER] == ("lift", "deleted-by-uninstall")

    plan = {it["id"]: it for it in images("--protect", "-o", "json").json()["images"]}
    assert shlex.split(plan[X86_64]["remedy"].rpartition(": ")[2]) == [
        *("aws", "ec2", "delete-tags", "--region", names.AWS_REGION, "--resources", X86_64),
        *("--tags", f"Key=kubernetes.io/cluster/{INFRA_ID}"),
    ]
    assert uninstall.ec2_round(client, INFRA_ID, UUID) == dict.fromkeys(selected, True)
    assert state(client, ARM64)[0] == ON


def test_protection_that_we_cannot_have_set_is_never_lifted(protect, client, kube):
    workers(kube, X86_64)
    for image, marked, cooldown in ((X86_64_NEWER, X86_64, False), (ARM64, ARM64, True)):
        tag(client, image, OURS, marked)
        client.enable_image_deregistration_protection(ImageId=image, WithCooldown=cooldown)
    assert protect() == {X86_64: ("protect", "protected"), ARM64: ("unmark", "protected-by-others")}
    assert state(client, X86_64_NEWER)[0] == ON
    assert state(client, ARM64) == ("enabled-with-cooldown", set())


def test_a_run_that_is_cut_off_at_any_call_is_finished_by_the_next(
    protect, client, aws_proxy, kube
):
    def cut_off_at(action):
        def is_real(request):
            return request.action == action and request.params.get("DryRun") != "true"

        with aws_proxy.inject(faults.reset(), is_real):
            protect(status=1)
        return state(client, X86_64)

    pool = workers(kube, X86_64)
    assert cut_off_at("CreateTags") == FREE
    assert cut_off_at(ENABLE) == ("disabled", {OURS})
    assert protect()[X86_64] == ("protect", "protected")
    move(kube, pool, X86_64_NEWER)
    assert cut_off_at(DISABLE) == (ON, {OURS})
    assert cut_off_at("DeleteTags") == ("disabled", {OURS})
    assert protect()[X86_64] == ("unmark", "unprotected")
    assert state(client, X86_64) == FREE


def test_two_clusters_that_let_go_at_once_leave_no_flag_behind(protect, client, aws_proxy, kube):
    def other_lets_go(request, forward):
        client.delete_tags(Resources=[X86_64], Tags=[{"Key": THEIRS}])
        return forward(request)

    pool = workers(kube, X86_64)
    protect()
    tag(client, X86_64, THEIRS, X86_64)
    move(kube, pool, X86_64_NEWER)
    with aws_proxy.inject(other_lets_go, action="DeleteTags"):
        protect(status=1)
    assert protect()[X86_64] == ("lift", "unprotected")
    assert state(client, X86_64) == FREE


def test_the_reconciler_says_when_it_may_not_protect(product, aws_cluster, aws_proxy, client):
    workers(aws_cluster, X86_64)
    refuse_what_the_stock_credentials_lack(aws_proxy)
    assert reconciling.once(product, aws_cluster, "--protect-images").returncode == 1
    (event,) = aws_cluster.items(
        "Event", "default", labelSelector=f"machineguard.io/topic=image-{X86_64}"
    )
    assert (event["type"], event["reason"]) == ("Warning", "ImageProtectionFailed")
    assert f"may not call ec2:{ENABLE}" in event["message"]
    assert state(client, X86_64) == FREE


def test_the_charts_job_needs_only_what_its_request_asks_for(
    aws_cluster, aws_proxy, client, tmp_path
):
    kube, key_id = aws_cluster, "AKIAPROTECTION000000"
    assert "CredentialsRequest" not in {obj["kind"] for obj in Helm(tmp_path).template(JOB)}
    request = only(Helm(tmp_path).template(REQUEST), "CredentialsRequest")["spec"]
    asked = {it for entry in request["providerSpec"]["statementEntries"] for it in entry["action"]}
    policies = Page("docs/reference/permissions.md").blocks("json")
    (policy,) = (json.loads(it) for it in policies if ENABLE in it)
    assert {it for entry in policy["Statement"] for it in entry["Action"]} == asked

    def is_not_asked_for(call):
        return call.aws_scope[::2] == (key_id, "ec2") and f"ec2:{call.action}" not in asked

    refuse_what_the_stock_credentials_lack(aws_proxy)
    aws_proxy.inject(access_denied(), is_not_asked_for)
    assert request["secretRef"]["namespace"] == names.NAMESPACE
    kube.create(manifests.aws_secret(key_id, request["secretRef"]["name"])).check()
    optional.install(kube, "CredentialsRequest", "Image")
    pool = workers(kube, X86_64)
    with closing(Release(kube, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url})) as release:
        release.install(REQUEST | {"reconciler.interval": "1s"})
        pod = release.start_reconciler()
        counted = 'machineguard_images_in_use{protection="protected"} 1'
        wait_for("the metric", lambda: counted in pod.get("/metrics", "admin").text)
        assert state(client, X86_64) == (ON, {OURS})
        move(kube, pool, X86_64_NEWER)
        wait_for("the old AMI to be let go", lambda: state(client, X86_64) == FREE)
