"""`machineguard orphans` and the reconciler's sweep on AWS.

Each test that nothing is deleted ends with a control: the obstacle goes, or a plain orphan stands
beside it, and then something is deleted.
"""

from collections.abc import Callable
from datetime import timedelta

import pytest

from bed import manifests, names
from bed.aws.replies import STOCK_ACTIONS, access_denied
from bed.aws.scene import CLUSTER_TAG, DO_NOT_DELETE, OWNED, SIBLING, Scene, is_write, provider_id
from bed.kube import optional
from bed.kube.client import Kube, ref
from bed.kube.openshift import make_live
from bed.launcher import Launcher
from bed.manual import Page
from bed.product import Daemon, Run
from bed.proxy.faults import aws_error
from bed.proxy.recorder import Proxy
from bed.reconciling import passes
from bed.support import Json, wait_for

WORKER = f"{names.INFRA_ID}-worker-a"
POOL = f"{names.INFRA_ID}-pool"
GENERATED = f"{POOL}-x7k2p"
SIGHTINGS = 2
FAILURES = "machineguard_orphan_sweep_failures_total"


class Lab:
    """A cluster with the MachineSet `POOL`, one Machine and its instance."""

    def __init__(self, kube: Kube, product: Launcher, proxy: Proxy, scene: Scene) -> None:
        self.kube, self.product, self.proxy, self.scene = kube, product, proxy, scene
        kube.create(manifests.machine_set("aws", POOL)).check()
        self.instance = scene.instance(WORKER)
        self.machine = kube.create(manifests.machine("aws", WORKER)).check()
        make_live(kube, self.machine, self.instance)

    def orphans(self, *flags: object) -> Run:
        return self.product.run("orphans", "--kubeconfig", self.kube.kubeconfig, *flags)

    def listed(self, *flags: object) -> dict[str, Json]:
        run = self.orphans("-o", "json", *flags)
        assert run.returncode in (0, 1), run.stderr
        return {orphan["id"]: orphan for orphan in run.json()["orphans"]}

    def reconciler(self, *flags: object, mode: str = "delete", kubeconfig: object = None) -> Daemon:
        return self.product.daemon(
            "machineguard-reconciler",
            *("--kubeconfig", kubeconfig or self.kube.kubeconfig, "--interval", "1s"),
            *("--orphans", mode, "--orphan-sightings", SIGHTINGS, *flags),
        )

    def deleted(self) -> set[str]:
        """What the product has asked EC2 to change, whatever the answer."""
        calls = self.proxy.calls(is_write)
        return {value for call in calls for key, value in call.params.items() if "Id" in key}

    def await_deletion(self, *ids: str) -> None:
        wait_for(f"the deletion of {ids}", lambda: self.deleted() >= set(ids), timeout=60)

    def outlast_sightings(self) -> None:
        """Until enough sweeps have ended for a deletion. Each lists the tagged volumes once."""

        def begun() -> int:
            calls = self.proxy.calls(action="DescribeVolumes")
            return sum(
                "tag-key" in c.params.values() and "NextToken" not in c.params for c in calls
            )

        enough = begun() + SIGHTINGS + 1
        wait_for("more sweeps", lambda: begun() >= enough, timeout=60)

    def events(self, reason: str) -> str:
        found = self.kube.items("Event", namespace="")
        return "\n".join(event["message"] for event in found if event["reason"] == reason)


@pytest.fixture
def lab(aws_cluster, product, aws_proxy, aws_scene) -> Lab:
    return Lab(aws_cluster, product, aws_proxy, aws_scene)


def outlast_failures(reconciler: Daemon) -> None:
    wait_for("failed sweeps", lambda: reconciler.metric(FAILURES) > SIGHTINGS, timeout=60)


def test_orphans_are_listed_with_age_and_evidence(lab, aws_scene):
    clean = lab.orphans()
    assert clean.returncode == 0, clean.stderr

    twin = aws_scene.instance(WORKER)
    by_cluster_api = {f"sigs.k8s.io/cluster-api-provider-aws/cluster/{names.INFRA_ID}": "owned"}
    stray = aws_scene.instance("stray", by_cluster_api)
    interface, volume = aws_scene.interface("lost"), aws_scene.volume("lost")
    young = aws_scene.instance("young", age=timedelta(minutes=5))

    listed = lab.listed()
    assert {twin, stray, interface, volume} <= set(listed)
    assert not {lab.instance, young} & set(listed)
    assert "second instance" in listed[twin]["evidence"]
    assert lab.instance in listed[twin]["evidence"]
    assert listed[twin]["ownership"] == f"tag {CLUSTER_TAG}=owned"
    assert listed[volume]["ageSeconds"] >= timedelta(days=2).total_seconds()
    assert listed[interface]["ageSeconds"] is None
    assert young in lab.listed("--orphan-min-age", "1m")

    text = lab.orphans()
    assert (text.returncode, twin in text.stdout) == (1, True)
    Page("docs/how-to/remove-orphans.md").assert_shows("machineguard orphans", text.stdout)
    assert lab.proxy.calls(lambda request: "NextToken" in request.params)
    assert not lab.deleted()


def test_the_stock_credentials_need_the_read_only_ones_to_list(lab, aws_scene, tmp_path):
    volume = aws_scene.volume(GENERATED)
    lab.proxy.inject(
        access_denied(),
        lambda r: r.aws_scope[0] == names.AWS_SECRET_KEY_ID and r.action not in STOCK_ACTIONS,
    )
    partial = lab.orphans()
    assert partial.returncode == 2
    assert "ec2:DescribeNetworkInterfaces" in partial.stdout

    file = tmp_path / "read-only"
    file.write_text("[default]\naws_access_key_id=AKIAREADONLY00000000\naws_secret_access_key=x\n")
    assert set(lab.listed("--aws-read-only-credentials", file)) == {volume}

    reconciler = lab.reconciler("--aws-read-only-credentials", file)
    wait_for("a refused deletion", lambda: reconciler.metric(FAILURES), timeout=60)
    assert {call.aws_scope[0] for call in lab.proxy.calls(is_write)} == {names.AWS_SECRET_KEY_ID}
    assert volume in aws_scene.left()


def test_the_stock_credentials_report_instances_and_delete_nothing(lab, aws_scene):
    stray, elsewhere = aws_scene.instance(GENERATED), aws_scene.instance("elsewhere")
    machine = manifests.machine("aws", "elsewhere")
    machine["metadata"]["namespace"] = "default"
    lab.kube.create(machine).check()
    lab.proxy.inject(access_denied(), lambda r: r.action not in STOCK_ACTIONS)

    report = lab.orphans("-o", "json").json()
    assert [orphan["id"] for orphan in report["orphans"]] == [stray]
    assert [entry["kind"] for entry in report["unlisted"]] == ["interface", "volume"]

    reconciler = lab.reconciler()
    lab.outlast_sightings()
    assert stray in lab.events("OrphanFound")
    assert elsewhere not in lab.events("OrphanFound")
    assert lab.events("OrphanSweepPartial").count("ec2:DescribeVolumes") == 1
    assert (reconciler.metric(FAILURES), lab.deleted()) == (0, set())


def test_the_sweep_only_reports_until_it_is_told_to_delete(lab, aws_scene):
    before = aws_scene.left()
    twin = aws_scene.instance(WORKER)
    interface, volume = aws_scene.interface(GENERATED), aws_scene.volume(GENERATED)

    reporter = lab.reconciler(mode="report")
    lab.outlast_sightings()
    assert reporter.metric("machineguard_orphans", kind="instance") == 1
    assert twin in lab.events("OrphanFound")
    assert not lab.deleted()
    reporter.stop()

    # The interface has no age but the time since its first sighting.
    lab.reconciler("--orphan-min-age", "1s")
    lab.await_deletion(twin, interface, volume)
    wait_for("an Event", lambda: twin in lab.events("OrphanDeleted"))
    assert aws_scene.left() == before


def test_nothing_is_deleted_that_is_accounted_for_foreign_young_or_protected(lab, aws_scene):
    kube, scene = lab.kube, aws_scene
    optional.install(kube, "Machine", "AWSMachine")

    def referred_to(make: Callable[[str], Json]) -> str:
        instance = scene.instance(GENERATED)
        kube.create(make(provider_id(instance))).check()
        return instance

    claimed = scene.volume(GENERATED)
    source = {"driver": "ebs.csi.aws.com", "volumeHandle": claimed}
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": source}
    metadata = {"name": "imported"}
    kube.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
    ).check()
    kube.create(manifests.machine("aws", "launching")).check()
    carrier = scene.instance(GENERATED)
    scene.volume("precious", DO_NOT_DELETE, instance=carrier)
    spared = {
        "with an unmarked, protected volume": carrier,
        "a Machine's": lab.instance,
        "a Machine's that has not recorded it yet": scene.instance("launching"),
        "a Node's": referred_to(lambda id_: ref("Node", "n", spec={"providerID": id_})),
        "Cluster API's": referred_to(lambda id_: optional.manifest("Machine", "m", providerID=id_)),
        "an AWSMachine's": referred_to(
            lambda id_: optional.manifest("AWSMachine", "m", providerID=id_)
        ),
        "young": scene.instance(GENERATED, age=timedelta(minutes=5)),
        "a sibling cluster's": scene.instance(WORKER, SIBLING),
        "two clusters'": scene.instance("both", {**OWNED, **SIBLING}),
        "shared": scene.instance("shared", {CLUSTER_TAG: "shared"}),
        "unmarked": scene.instance(WORKER, {}),
        "the bootstrap host": scene.instance(f"{names.INFRA_ID}-bootstrap"),
        "tagged do-not-delete": scene.instance(GENERATED, {**OWNED, **DO_NOT_DELETE}),
        "with termination protection": scene.instance(GENERATED, DisableApiTermination=True),
        "a Machine's second interface": scene.interface("second", instance=lab.instance),
        "a load balancer's": scene.interface("lb", description="ELB net/demo-int/1a2b"),
        "a PersistentVolume's": claimed,
        "a deleted PersistentVolume's": scene.volume("data", {**OWNED, "CSIVolumeName": "pv"}),
    }
    before = scene.left()
    controls = scene.instance(GENERATED), scene.volume(GENERATED)

    lab.reconciler("--orphan-min-age", "10m", "--orphan-max-deletions", 100)
    lab.await_deletion(*controls)
    lab.outlast_sightings()
    assert [why for why, id_ in spared.items() if id_ in lab.deleted()] == []
    assert scene.left() == before
    # An interface has no age, so above it would have been spared as young in any case.
    assert not {id_ for id_ in spared.values() if id_.startswith("eni-")} & set(lab.listed())


def test_what_no_machine_launched_is_reported_and_stays(lab, aws_scene):
    scene = aws_scene
    by_hand = [
        scene.instance(f"{names.INFRA_ID}-rhel-1"),
        scene.instance(f"{POOL}-debug"),
        scene.volume(f"{names.INFRA_ID}-data"),
    ]
    karpenters = scene.instance(GENERATED, {**OWNED, "karpenter.sh/nodepool": "default"})
    carrier = scene.instance(GENERATED)
    scene.delete_with_instance(scene.volume("imported", {}, instance=carrier), carrier)
    control = scene.instance(GENERATED)

    listed = lab.listed()
    assert [listed[id_]["origin"] for id_ in by_hand] == [None] * 3
    assert POOL in listed[control]["origin"]
    assert karpenters not in listed

    lab.reconciler()
    lab.await_deletion(control)
    lab.outlast_sightings()
    assert lab.deleted() == {control}
    reasons = lab.events("OrphanFound").splitlines()
    for id_ in by_hand:
        assert any(id_ in line and "nothing shows that a machine" in line for line in reasons)
    assert any(carrier in line and "would delete volume" in line for line in reasons)


@pytest.mark.parametrize(
    ("fault", "when"),
    [
        pytest.param(access_denied(), lambda r: r.action == "DescribeInstances", id="403"),
        pytest.param(
            aws_error("InternalError", 500),
            lambda r: r.action == "DescribeInstances" and "NextToken" in r.params,
            id="second page",
        ),
        pytest.param(
            aws_error("InvalidParameterValue"),
            lambda r: r.action == "DescribeInstanceAttribute",
            id="last look",
        ),
    ],
)
def test_nothing_is_deleted_while_a_call_to_the_cloud_fails(lab, aws_scene, ec2, fault, when):
    stray = aws_scene.instance(GENERATED)
    aws_scene.instance(GENERATED, {**OWNED, **DO_NOT_DELETE})
    ec2.page_size = 2  # the stray is on the first
    with lab.proxy.inject(fault, when):
        outlast_failures(lab.reconciler())
        assert not lab.deleted()
        assert lab.events("OrphanSweepFailed")
    lab.await_deletion(stray)


def test_nothing_is_deleted_while_the_api_server_is_down(lab, aws_scene, control_plane):
    reconciler = lab.reconciler()
    lab.outlast_sightings()
    control_plane.stop()
    stray = aws_scene.instance(GENERATED)
    outlast_failures(reconciler)
    refused = lab.orphans()
    assert (refused.returncode, refused.stdout) == (2, "")
    assert not lab.deleted()

    control_plane.start()
    lab.await_deletion(stray)
    assert lab.deleted() == {stray}


def test_nothing_is_deleted_while_the_cluster_forbids_a_listing(lab, aws_scene):
    kube, rbac = lab.kube, "rbac.authorization.k8s.io"
    stray = aws_scene.instance(GENERATED)
    groups = ["machine.openshift.io", "config.openshift.io", "coordination.k8s.io"]
    groups += ["cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io", "events.k8s.io"]
    groups += ["machineguard.io"]
    core = ["secrets", "configmaps", "events", "persistentvolumes"]
    rules = [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": core, "verbs": ["*"]},
    ]
    role = kube.create(ref("ClusterRole", "sweeper", rules=rules)).check()
    subject = {"kind": "ServiceAccount", "name": "sweeper", "namespace": names.NAMESPACE}
    role_ref = {"apiGroup": rbac, "kind": "ClusterRole", "name": "sweeper"}
    kube.create(ref("ClusterRoleBinding", "sweeper", roleRef=role_ref, subjects=[subject])).check()

    outlast_failures(lab.reconciler(kubeconfig=kube.kubeconfig_for("sweeper")))
    assert "nodes" in lab.events("OrphanSweepFailed").lower()
    assert not lab.deleted()

    core.append("nodes")
    kube.patch(role, {"rules": rules}).check()
    lab.await_deletion(stray)


def test_nothing_is_deleted_while_the_machine_list_is_empty(lab):
    kube = lab.kube
    reconciler = lab.reconciler()
    wait_for("a sweep that sees the Machine", lambda: passes(reconciler, "orphans"), timeout=60)
    kube.patch(lab.machine, {"metadata": {"finalizers": None}}).check()
    kube.delete(lab.machine).check()

    lab.outlast_sightings()
    assert lab.instance in lab.events("OrphanFound")
    assert not lab.deleted()

    kube.create(manifests.machine("aws", "another")).check()
    lab.await_deletion(lab.instance)


def test_nothing_is_deleted_that_is_claimed_just_before_the_last_look(lab, aws_scene):
    claimed, control = aws_scene.instance(GENERATED), aws_scene.instance(GENERATED)

    def claim(request, forward):
        lab.kube.create(ref("Node", "late", spec={"providerID": provider_id(claimed)})).check()
        return forward(request)

    looked = lab.proxy.inject(claim, lambda r: r.params.get("InstanceId.1") == claimed, times=1)
    lab.reconciler()
    lab.await_deletion(control)
    lab.outlast_sightings()
    assert (looked.hits, lab.deleted()) == (1, {control})


def test_no_more_than_the_cap_is_deleted_in_one_sweep(lab, aws_scene):
    volumes = [aws_scene.volume(GENERATED) for _ in range(3)]
    lab.reconciler("--orphan-max-deletions", 1)
    lab.await_deletion(*volumes)
    calls = lab.proxy.calls(lambda r: is_write(r) or r.params.get("Filter.1.Name") == "tag-key")
    assert "DD" not in "".join("D" if is_write(call) else "." for call in calls)
