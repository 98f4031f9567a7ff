"""`machineguard teardown` and the reconciler's HyperShift job on AWS."""

import json

import pytest
from botocore.exceptions import ClientError

from bed import manifests, names, ports
from bed.aws.replies import access_denied
from bed.aws.scene import (
    BY_CLUSTER_API,
    CLUSTER_TAG,
    DO_NOT_DELETE,
    OWNED,
    SIBLING,
    is_write,
    provider_id,
)
from bed.kube import optional
from bed.kube.client import Kube
from bed.kube.openshift import set_infrastructure
from bed.launcher import Launcher
from bed.manual import Page
from bed.product import Run
from bed.proxy.faults import aws_error
from bed.support import HOST, Json, wait_for

EXECUTE = ("--execute", "--yes", "--timeout", "60s")


def teardown(product: Launcher, *flags: object, infra_id: str = names.INFRA_ID) -> Run:
    target = ("--platform", "aws", "--infra-id", infra_id, "--region", names.AWS_REGION)
    return product.run("teardown", *target, *flags)


def chains(node: Json) -> list[list[str]]:
    """The ids on each path from `node` to a leaf."""
    below = [chain for holder in node["heldBy"] for chain in chains(holder)]
    return [[node["id"], *chain] for chain in below or [[]]]


def test_the_stuck_uninstall_is_explained_and_finished(product, aws_proxy, aws_scene, ec2):
    scene, group = aws_scene, aws_scene.node_group
    unrelated = scene.left() - {group, scene.lb_group}
    instance = scene.instance(f"{names.INFRA_ID}-worker-a")
    interface = scene.launch_interface(instance)
    Page("docs/how-to/tear-down.md").assert_shows("machineguard teardown", teardown(product).stdout)
    scene.interface("second", {}, instance=instance)  # outlives its instance
    scene.interface("lost")
    scene.volume("lost")
    scene.allow(group, group)
    scene.allow(group, scene.lb_group)
    scene.allow(scene.lb_group, group, "egress")
    data = scene.volume("data", {**OWNED, "CSIVolumeName": "pv"}, instance=instance)
    with pytest.raises(ClientError, match="DependencyViolation"):
        ec2.client.delete_security_group(GroupId=group)

    plan = teardown(product, "-o", "json").json()
    assert [group, interface, instance] in [c for g in plan["groups"] for c in chains(g)]
    assert (plan["steps"][0]["id"], plan["steps"][-1]["kind"]) == (instance, "security-group")
    tree = teardown(product).stdout.splitlines()
    assert any(instance in line and "untracked" in line for line in tree)
    assert teardown(product, "--execute").returncode == 2  # no terminal to ask on
    assert not aws_proxy.calls(is_write)

    ec2.lingering_polls = 2
    done = teardown(product, *EXECUTE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert scene.left() == unrelated | {data}
    assert 400 in [call.status for call in aws_proxy.calls(action="DeleteSecurityGroup")]

    aws_proxy.forget()
    assert teardown(product, *EXECUTE).returncode == 0
    assert not aws_proxy.calls(is_write)


def test_throttling_is_outlasted(product, aws_proxy, aws_scene, ec2):
    instance = aws_scene.instance("stray")
    ec2.throttle_every = 4  # more often than a listing has calls
    done = teardown(product, *EXECUTE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert 503 in [call.status for call in aws_proxy.calls()]
    assert not {instance, aws_scene.node_group} & aws_scene.left()


def test_a_run_that_failed_halfway_is_finished_by_the_next(product, aws_proxy, aws_scene):
    instance, interface = aws_scene.instance("stray"), aws_scene.interface("lost")
    with aws_proxy.inject(access_denied(), action="DeleteNetworkInterface"):
        failed = teardown(product, *EXECUTE)
    assert failed.returncode == 1
    assert "ec2:DeleteNetworkInterface" in failed.stdout + failed.stderr
    ours = {instance, interface, aws_scene.node_group, aws_scene.lb_group}
    assert ours & aws_scene.left() == {interface, aws_scene.node_group}

    assert teardown(product, *EXECUTE).returncode == 0
    assert not ours & aws_scene.left()


def test_blockers_that_are_not_ours_to_delete_are_named_and_left(product, aws, aws_scene):
    scene = aws_scene
    theirs = scene.group("theirs", SIBLING)
    scene.allow(theirs, scene.node_group)
    groups = aws.ec2.describe_security_groups()["SecurityGroups"]
    (default,) = (
        g["GroupId"] for g in groups if (g["GroupName"], g["VpcId"]) == ("default", aws.vpc_id)
    )
    aws.ec2.create_tags(Resources=[default], Tags=[{"Key": CLUSTER_TAG, "Value": "owned"}])
    blockers = [
        theirs,
        scene.instance("sibling", SIBLING),
        scene.instance("shared", {CLUSTER_TAG: "shared"}),
        scene.instance("unmarked", {}),
        scene.instance("kept", {**OWNED, **DO_NOT_DELETE}),
        scene.instance("locked", DisableApiTermination=True),
        scene.instance("jump", {**OWNED, "sigs.k8s.io/cluster-api-provider-aws/role": "bastion"}),
        scene.instance("scaled", {**OWNED, "aws:autoscaling:groupName": "pool"}),
        scene.interface("lb", description="ELB net/demo-int/1a2b"),
    ]
    before = scene.left()
    scene.instance("control", groups=[scene.lb_group])

    done = teardown(product, *EXECUTE)
    assert done.returncode == 1, done.stderr
    assert [blocker for blocker in blockers if blocker not in done.stdout] == []
    assert f"{CLUSTER_TAG}-2" in done.stdout
    assert scene.left() == before - {scene.lb_group}
    rules = aws.ec2.describe_security_groups(GroupIds=[theirs])["SecurityGroups"][0]
    assert rules["IpPermissions"]


def test_nothing_is_deleted_for_a_partial_id_or_on_a_partial_listing(
    product, aws_proxy, aws_scene, ec2
):
    instances = {aws_scene.instance("a"), aws_scene.instance("b")}
    for infra_id in (names.INFRA_ID[:-1], "demo-*", "*", ""):
        teardown(product, *EXECUTE, infra_id=infra_id)
    ec2.page_size = 1
    with aws_proxy.inject(
        aws_error("InvalidPaginationToken"),
        lambda request: "NextToken" in request.params,
        action="DescribeInstances",
    ):
        assert teardown(product, *EXECUTE).returncode == 2
    assert not aws_proxy.calls(is_write)

    assert teardown(product, *EXECUTE).returncode == 0
    assert not instances & aws_scene.left()


def test_it_refuses_while_the_cluster_lives(aws_cluster, product, aws_proxy, aws_scene):
    instance = aws_scene.instance("stray")
    machine = aws_cluster.create(manifests.machine("aws")).check()
    product.env["KUBECONFIG"] = aws_cluster.kubeconfig

    refused = teardown(product, *EXECUTE)
    assert refused.returncode == 2
    assert "Machine" in refused.stderr
    assert not aws_proxy.calls(is_write)

    aws_cluster.delete(machine).check()
    assert teardown(product, *EXECUTE).returncode == 0
    assert instance not in aws_scene.left()


def test_every_context_is_asked(aws_cluster, product, aws_proxy, aws_scene, tmp_path):
    instance = aws_scene.instance("stray")
    aws_cluster.create(manifests.machine("aws")).check()
    config = json.loads(aws_cluster.kubeconfig.read_text())
    (live,) = config["contexts"]
    closed = {"server": f"https://{HOST}:{ports.closed_port()}"}
    config["clusters"].append({"name": "gone", "cluster": closed})
    config["users"].append({"name": "stale", "user": {"token": "expired"}})
    token = tmp_path / "token"  # with a line's end, which kubectl drops
    (user,) = (each["user"] for each in config["users"] if each["name"] == live["context"]["user"])
    token.write_text(user.pop("token") + "\n")
    user["tokenFile"] = str(token)
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/false"}
    config["users"].append({"name": "broken", "user": {"exec": plugin}})
    broken = {"name": "broken", "context": live["context"] | {"user": "broken"}}
    gone = {"name": "gone", "context": live["context"] | {"cluster": "gone"}}
    stale = {"name": "stale", "context": live["context"] | {"user": "stale"}}

    def run(current, contexts, *flags):
        path = tmp_path / "contexts"
        path.write_text(json.dumps(config | {"current-context": current, "contexts": contexts}))
        return teardown(product, "--kubeconfig", path, *flags)

    for current in ("gone", ""):
        refused = run(current, [gone, stale, live], *EXECUTE)
        assert refused.returncode == 2
        assert f'context "{live["name"]}" is {names.INFRA_ID} and still has' in refused.stderr
    for unclear in (stale, broken):
        assert run(unclear["name"], [unclear], *EXECUTE).returncode == 2
        assert run(unclear["name"], [unclear], "--allow-live-cluster").returncode == 0
    assert not aws_proxy.calls(is_write)

    planned = run("gone", [gone, stale])
    assert planned.returncode == 0, planned.stderr
    assert 'context "stale" cannot be checked' in planned.stderr
    forced = run("gone", [gone, live], *EXECUTE, "--allow-live-cluster")
    assert forced.returncode == 0, forced.stdout + forced.stderr
    assert instance not in aws_scene.left()


def test_running_masters_need_a_flag_of_their_own(aws_cluster, product, aws_proxy, aws_scene):
    set_infrastructure(aws_cluster, "AWS", name="another-9q4zt")
    product.env["KUBECONFIG"] = aws_cluster.kubeconfig
    master = aws_scene.instance(f"{names.INFRA_ID}-master-0")
    worker = aws_scene.instance(f"{names.INFRA_ID}-worker-a")
    assert {master, worker} <= aws_scene.left()

    for flags in ((), EXECUTE, (*EXECUTE, "--allow-live-cluster")):
        refused = teardown(product, *flags)
        assert refused.returncode == 2
        assert f"nothing confirms that {names.INFRA_ID} is out of use" in refused.stderr
        assert master in refused.stderr
        assert f'{worker} "{names.INFRA_ID}-worker-a" (running, 48h' in refused.stdout
    assert not aws_proxy.calls(is_write)

    assert teardown(product, *EXECUTE, "--allow-running-control-plane").returncode == 0
    assert not {master, worker} & aws_scene.left()


def test_an_instance_stays_while_a_persistent_volume_would_go_with_it(product, aws_scene):
    instance = aws_scene.instance("stray")
    data = aws_scene.volume("data", {**OWNED, "CSIVolumeName": "pv"}, instance=instance)
    aws_scene.delete_with_instance(data, instance)

    stuck = teardown(product, *EXECUTE)
    assert stuck.returncode == 1, stuck.stdout + stuck.stderr
    assert f"would delete volume {data}" in stuck.stdout
    assert {instance, data} <= aws_scene.left()

    aws_scene.delete_with_instance(data, instance, doomed=False)
    assert teardown(product, *EXECUTE).returncode == 0
    assert {instance, data} & aws_scene.left() == {data}


def test_a_volume_that_goes_during_the_run_is_not_called_kept(product, aws, aws_proxy, aws_scene):
    data = aws_scene.volume("data", {**OWNED, "CSIVolumeName": "pv"})

    def lose(request, forward):
        aws.ec2.delete_volume(VolumeId=data)
        return forward(request)

    aws_proxy.inject(lose, action="DeleteSecurityGroup", times=1)
    done = teardown(product, *EXECUTE, "-o", "json")
    assert (done.returncode, done.json()["kept"]) == (1, [])
    assert [volume["id"] for volume in done.json()["lost"]] == [data]


def test_an_id_that_nothing_carries_is_said_to_be_so(product, aws_scene):
    instance = aws_scene.instance("stray")
    for slip in (names.INFRA_ID[:-1], names.INFRA_ID[:-1] + "q", "demo"):
        run = teardown(product, *EXECUTE, infra_id=slip)
        assert run.returncode == 2
        assert f'Did you mean "{names.INFRA_ID}"?' in run.stdout
    run = teardown(product, *EXECUTE, infra_id="prod-9q4zt")
    assert f'Nothing in region {names.AWS_REGION} carries the id "prod-9q4zt"' in run.stdout
    assert instance in teardown(product, infra_id=f"{names.INFRA_ID}\r").stdout


def hosted_control_plane(kube: Kube, name: str, infra_id: str) -> Json:
    platform = {"type": "AWS", "aws": {"region": names.AWS_REGION}}
    obj = optional.manifest("HostedControlPlane", name, infraID=infra_id, platform=platform)
    obj["metadata"]["finalizers"] = ["hypershift.openshift.io/finalizer"]
    return kube.create(obj).check()


def test_a_stuck_hosted_control_plane_is_explained_and_on_request_unblocked(
    aws_cluster, product, aws_proxy, aws_scene, ec2
):
    kube, scene = aws_cluster, aws_scene
    set_infrastructure(kube, "AWS", name="management")
    optional.install(kube, "HostedControlPlane", "AWSMachine")
    stuck = hosted_control_plane(kube, "stuck", names.INFRA_ID)
    hosted_control_plane(kube, "living", f"{names.INFRA_ID}-2")
    elsewhere = [scene.group("elsewhere", SIBLING)]
    scene.instance("living", SIBLING, groups=elsewhere)
    tracked = scene.instance("tracked", groups=[scene.lb_group])
    by_hand = scene.instance(f"{names.INFRA_ID}-rhel-1", groups=[scene.lb_group])
    bastion = {**BY_CLUSTER_API, "sigs.k8s.io/cluster-api-provider-aws/role": "bastion"}
    scene.instance("jump", bastion, groups=[scene.lb_group])
    kube.create(optional.manifest("AWSMachine", "m", providerID=provider_id(tracked))).check()
    before = scene.left()
    instance = scene.instance("untracked", BY_CLUSTER_API)
    scene.interface("lost", BY_CLUSTER_API)

    def reconcile(cleanup: str, stuck_after: str = "1s") -> str:
        flags = ("--hosted-cleanup", cleanup, "--hosted-stuck-after", stuck_after)
        product.run(
            "--once", "--kubeconfig", kube.kubeconfig, *flags, name="machineguard-reconciler"
        )
        events = kube.items("Event", namespace="default")
        about = [event for event in events if event["involvedObject"]["name"] == "stuck"]
        return "\n".join(f"{event['reason']} {event['message']}" for event in about)

    target = ("--platform", "aws", "--infra-id", names.INFRA_ID, "--kubeconfig", kube.kubeconfig)
    refused = product.run("teardown", *target)
    assert (refused.returncode, "is not being deleted" in refused.stderr) == (2, True)
    assert not reconcile("delete")
    kube.delete(stuck).check()
    assert not reconcile("delete", stuck_after="1h")
    report = wait_for("a report", lambda: reconcile("report"))
    for word in ("TeardownBlocked", scene.node_group, scene.launch_interface(instance), instance):
        assert word in report
    assert f'TeardownLeft instance {by_hand} "{names.INFRA_ID}-rhel-1" stays: nothing' in report
    assert not aws_proxy.calls(is_write)

    wait_for("the removal", lambda: reconcile("delete") and scene.left() == before, timeout=60)
    assert "TeardownRemoved" in reconcile("report")
    ec2.client.delete_security_group(GroupId=scene.node_group)  # as HyperShift now can
