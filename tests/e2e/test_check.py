"""`machineguard check` against live clouds, with a cluster's credentials or the user's own."""

import json

from bed import names
from bed.aws.moto import Moto
from bed.kube.client import Kube
from bed.kube.kubectl import Kubectl
from bed.kube.openshift import make_live
from bed.launcher import Launcher
from bed.manifests import SET_SPEC, control_plane_machine_set, machine, machine_set, provider_spec
from bed.manual import Page
from bed.openstack.front import Front
from bed.openstack.project import Project
from bed.product import Changes, Run, Server
from bed.proxy import faults
from bed.proxy.recorder import Proxy
from bed.support import Json
from bed.verdict import pairs

MISSING_AMI = {"id": "ami-00000000000000000"}
AMI_DENIED = {("aws-ami-not-found", f"{SET_SPEC}.ami.id")}
IMAGE_DENIED = {("openstack-image-not-found", f"{SET_SPEC}.image")}


def check(
    product: Launcher, objects: list[Json], *flags: object, env: Changes | None = None
) -> Run:
    if product.kube:
        flags += ("--kubeconfig", product.kube.kubeconfig)
    stdin = "\n".join(map(json.dumps, objects))
    return product.run("check", "-o", "json", *flags, "-", stdin=stdin, env=env)


def key_ids(proxy: Proxy) -> set[str]:
    return {call.aws_scope[0] for call in proxy.calls()}


def test_the_findings_are_those_of_the_webhook(
    aws_guard: Server, product: Launcher, kubectl: Kubectl
) -> None:
    manifest = machine_set(
        "aws",
        ami=MISSING_AMI,
        userDataSecret={"name": "no-such-secret"},
        tags=[{"name": "cost-centre", "value": 4711}],
    )
    admission = kubectl.create(manifest, dry_run=True)
    run = check(product, [manifest])

    assert run.returncode == 1, run.stderr
    assert pairs(run.findings("deny")) >= AMI_DENIED
    assert pairs(run.findings("deny")) == pairs(admission.denials)
    assert pairs(run.findings("warn")) == pairs(admission.warnings) != set()


def test_a_cluster_lends_its_aws_credentials_and_objects_share_their_look_ups(
    aws_cluster: Kube, aws_proxy: Proxy, product: Launcher
) -> None:
    run = check(product, [machine_set("aws") for _ in range(40)], "--strict")

    assert run.returncode == 0, run.stdout + run.stderr
    assert run.json()["summary"]["objects"] == 40
    assert key_ids(aws_proxy) == {names.AWS_SECRET_KEY_ID}
    assert len(aws_proxy.calls(action="DescribeImages")) == 1


def test_a_cluster_lends_its_openstack_credentials(
    openstack_cluster: Kube, product: Launcher
) -> None:
    run = check(product, [machine_set("openstack"), machine_set("openstack", image="rhcos-gone")])

    assert run.returncode == 1, run.stderr
    assert pairs(run.findings("deny")) == IMAGE_DENIED
    assert [finding["line"] for finding in run.json()["findings"]] == [2]
    assert run.json()["unchecked"] == []
    assert not run.json()["summary"]["secretsSkipped"]


def test_without_a_cluster_the_users_aws_profile_is_used(
    aws: Moto, aws_proxy: Proxy, product: Launcher
) -> None:
    credentials = product.folder / "credentials"
    credentials.write_text(
        "[ops]\naws_access_key_id = AKIAFROMTHEPROFILE00\naws_secret_access_key = not-a-real-key\n"
    )
    env = {
        "AWS_PROFILE": "ops",
        "AWS_SHARED_CREDENTIALS_FILE": credentials,
        "AWS_ACCESS_KEY_ID": None,
        "AWS_SECRET_ACCESS_KEY": None,
    }
    run = check(product, [machine_set("aws", ami=MISSING_AMI)], env=env)

    assert run.returncode == 1, run.stdout + run.stderr
    assert pairs(run.findings("deny")) == AMI_DENIED
    assert key_ids(aws_proxy) == {"AKIAFROMTHEPROFILE00"}

    clean = credentials.read_text()
    env["AWS_CONFIG_FILE"] = product.folder  # what a bind mount of a missing file leaves
    for encoding, newline in (("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\r")):
        credentials.write_text(f"{clean}# clé\n", encoding=encoding, newline=newline)
        run = check(product, [machine_set("aws", ami=MISSING_AMI)], env=env)
        assert pairs(run.findings("deny")) == AMI_DENIED, encoding

    for encoding in ("utf-16-le", "utf-16-be"):  # without a byte order mark
        credentials.write_text(f"{clean}# clé\n", encoding=encoding)
        run = check(product, [machine_set("aws")], "--strict", env=env)
        [reason] = {entry["reason"] for entry in run.json()["unchecked"]}
        assert (run.returncode, "byte order mark" in reason) == (2, True), encoding

    credentials.write_text(clean.replace("key = not", "key not"))
    run = check(product, [machine_set("aws")], "--strict", env=env | {"AWS_ACCESS_KEY_ID": ""})
    [reason] = {entry["reason"] for entry in run.json()["unchecked"]}
    assert (run.returncode, "line 3 is malformed" in reason) == (2, True)
    assert "not-a-real-key" not in run.stdout + run.stderr


def test_without_a_cluster_the_users_clouds_yaml_is_used(
    openstack_front: Front, product: Launcher
) -> None:
    clouds = product.folder / "clouds.yaml"
    clouds.write_text(openstack_front.clouds_yaml())
    env = {"OS_CLOUD": "openstack", "OS_CLIENT_CONFIG_FILE": clouds}
    run = check(product, [machine_set("openstack", image="rhcos-gone")], env=env)

    assert run.returncode == 1, run.stdout + run.stderr
    assert pairs(run.findings("deny")) == IMAGE_DENIED
    assert run.json()["summary"]["secretsSkipped"]


def test_offline_asks_no_cloud(aws_cluster: Kube, aws_proxy: Proxy, product: Launcher) -> None:
    run = check(product, [machine_set("aws", ami=MISSING_AMI)], "--offline")

    assert run.returncode == 0, run.stderr
    assert aws_proxy.calls() == []


def test_without_a_path_it_says_what_could_launch(
    aws_cluster: Kube, aws_proxy: Proxy, product: Launcher
) -> None:
    aws_cluster.create(machine_set("aws", "sound")).check()
    broken = aws_cluster.create(machine_set("aws", "broken", ami=MISSING_AMI)).check()
    worker = machine("aws", ami=MISSING_AMI)
    owner = {key: broken[key] for key in ("apiVersion", "kind")}
    owner |= {key: broken["metadata"][key] for key in ("name", "uid")}
    worker["metadata"]["ownerReferences"] = [owner]
    aws_cluster.create(worker).check()
    aws_cluster.create(machine("aws", "master-0", role="master")).check()

    def answers(kubeconfig: object = aws_cluster.kubeconfig) -> tuple[Run, dict[str, str]]:
        run = product.run("check", "-o", "json", "--kubeconfig", kubeconfig)
        readiness = run.json()["readiness"]
        rows = {row["object"]["name"]: row["canLaunch"] for row in readiness.pop("rows")}
        return run, rows | readiness

    run, said = answers()
    assert (run.returncode, run.stderr) == (1, "")
    assert pairs(run.findings("deny")) == AMI_DENIED
    assert said == {
        "broken": "no",
        "sound": "yes",
        "master-0": "yes",
        "setsCanScale": "no",
        "masterCanBeReplaced": "yes",
    }
    text = product.run("check", "--kubeconfig", aws_cluster.kubeconfig).stdout
    Page("docs/how-to/check-a-cluster.md").assert_shows("machineguard check", text)

    aws_proxy.inject(faults.aws_error("AuthFailure", 401))
    run, said = answers()
    assert (run.returncode, set(said.values())) == (2, {"unknown"})

    run, said = answers(aws_cluster.kubeconfig_for("nobody"))
    assert (run.returncode, set(said.values())) == (2, {"unknown"})
    assert "cannot list the MachineSets" in run.stderr


def test_a_full_quota_puts_a_new_master_in_doubt(
    openstack_cluster: Kube, openstack: Project, product: Launcher
) -> None:
    kube = openstack_cluster
    kube.create(machine("openstack", "master-0", role="master")).check()
    kube.create(control_plane_machine_set("openstack", failure_domains=[])).check()

    def answers() -> list[tuple[str, str]]:
        run = product.run("check", "-o", "json", "--kubeconfig", kube.kubeconfig)
        return [(row["canLaunch"], row["because"]) for row in run.json()["readiness"]["rows"]]

    assert answers() == [("yes", "")] * 2
    openstack.set_quota("nova", instances=0)
    assert answers() == [("unknown", "openstack-quota-exceeded")] * 2


def test_a_manifest_of_a_stored_object_is_judged_as_kubectl_would_apply_it(
    aws_cluster: Kube, kubectl: Kubectl, product: Launcher
) -> None:
    master = machine("aws", role="master")
    del provider_spec(master)["userDataSecret"]  # so that it is stored with a default
    broken = machine_set("aws", ami=MISSING_AMI)
    stored = kubectl.apply(broken).check()
    product.serve()
    make_live(aws_cluster, kubectl.apply(master).check())

    unchanged = check(product, [master, broken], "--strict")
    assert unchanged.returncode == 0, unchanged.stdout + unchanged.stderr
    assert unchanged.json()["summary"]["updates"] == 2
    assert pairs(unchanged.findings("warn")) >= AMI_DENIED
    assert pairs(check(product, [stored]).findings("deny")) == AMI_DENIED

    provider_spec(master)["ami"] = MISSING_AMI
    denied = pairs(check(product, [master]).findings("deny"))
    assert denied == pairs(kubectl.apply(master, dry_run=True).denials)
    assert "control-plane-boot-edit" in {rule for rule, _ in denied}
