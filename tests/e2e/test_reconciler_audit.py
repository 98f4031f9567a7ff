"""The audit of stored objects."""

from bed import names
from bed.kube import optional
from bed.kube.openshift import make_live
from bed.manifests import SET_SPEC, control_plane_machine_set, machine, machine_set, spec_patch
from bed.proxy import faults
from bed.reconciling import await_a_whole_pass, events, member_of, once, passes, reasons, start
from bed.support import wait_for

CANNOT_SCALE = "machineguard_machineset_cannot_scale"
PASSES = "machineguard_reconciler_passes_total"
UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}


def cannot_scale(daemon, obj):
    return daemon.metric(CANNOT_SCALE, name=obj["metadata"]["name"])


def reports(kube):
    path = f"/apis/openreports.io/v1alpha1/namespaces/{names.NAMESPACE}/reports"
    return {r["scope"]["name"]: r for r in kube.request("GET", path).check()["items"]}


def test_a_deleted_image_is_reported_within_an_interval_and_cleared_when_it_is_back(
    openstack_cluster, openstack, openstack_front, product, kube
):
    image = openstack.upload_image("rhcos-audited")
    idle = kube.create(machine_set("openstack", replicas=0, image="rhcos-audited")).check()
    master = machine("openstack", role="master", image="rhcos-audited")
    master = make_live(kube, kube.create(master).check())

    with openstack_front.inject(faults.status(503), service="glance"):
        unchecked = once(product, kube)
        assert unchecked.returncode == 1
        assert "could not be checked" in unchecked.stderr
        daemon = start(product, kube, "--interval", "1s")
        await_a_whole_pass(daemon)
        assert not daemon.metric(PASSES, job_name="audit", result="success")
        assert events(kube, idle, "audit") == []
        assert idle["metadata"]["name"] not in daemon.metrics()
    wait_for(
        "Glance to answer",
        lambda: any(
            call.status == 200
            for call in openstack_front.calls(service="glance", path="/images")[-1:]
        ),
    )

    openstack.delete_image(image)
    await_a_whole_pass(daemon)
    assert cannot_scale(daemon, idle) == 1
    ((reason, message),) = events(kube, idle, "audit")
    assert reason == "CannotScale"
    assert f"[openstack-image-not-found] {SET_SPEC}.image" in message
    ((reason, message),) = events(kube, master, "audit")
    assert reason == "CannotBeRebuilt"
    assert "healthy" not in message
    assert kube.get(master)["status"]["phase"] == "Running"

    with openstack_front.inject(faults.status(503), service="glance"):
        openstack.upload_image("rhcos-audited")
        daemon.stop()
        daemon.launch()
        await_a_whole_pass(daemon)
        assert (cannot_scale(daemon, idle), reasons(kube, idle, "audit")) == (1, ["CannotScale"])

    wait_for("the fault to clear", lambda: len(reasons(kube, master, "audit")) == 2)
    wait_for("the set to clear", lambda: reasons(kube, idle, "audit")[-1] == "FaultsCleared")
    assert cannot_scale(daemon, idle) == 0

    kube.delete(idle).check()
    await_a_whole_pass(daemon)
    assert idle["metadata"]["name"] not in daemon.metrics()


def test_a_fault_is_cleared_only_by_its_own_check_and_hides_no_other(
    openstack_cluster, openstack, openstack_front, product, kube
):
    groups = [{"name": f"missing-{index}"} for index in range(6)]
    many = kube.create(machine("openstack", securityGroups=groups, keyName="missing")).check()
    edited = kube.create(machine_set("openstack", image="missing")).check()
    assert once(product, kube).returncode == 0
    ((_, cut_short),) = events(kube, many, "audit")
    assert "key-pair" not in cut_short

    for group in groups:
        openstack.security_group(group["name"])
    with openstack_front.inject(faults.status(503), service="nova"):
        assert once(product, kube).returncode == 1
    assert reasons(kube, many, "audit") == ["CannotLaunch"]

    kube.patch(edited, spec_patch(edited, image="rhcos-4.5", flavor="missing")).check()
    with openstack_front.inject(faults.status(503), service="glance"):
        assert once(product, kube).returncode == 1
    reason, message = events(kube, edited, "audit")[-1]
    assert reason == "CannotScale"
    assert f"[openstack-flavor-not-found] {SET_SPEC}.flavor" in message
    assert "image-not-found" not in message


def test_a_change_is_audited_without_waiting_for_a_pass(aws_cluster, product, kube):
    daemon = start(product, kube, "--interval", "1h")
    wait_for("the first pass", lambda: passes(daemon, "audit") and passes(daemon, "backfill"))
    workers = kube.create(machine_set("aws", ami=UNKNOWN_AMI)).check()
    wait_for("the fault", lambda: cannot_scale(daemon, workers))

    good = machine("aws")
    kube.patch(workers, spec_patch(workers, ami=good["spec"]["providerSpec"]["value"]["ami"]))
    wait_for("the repair", lambda: not cannot_scale(daemon, workers))
    kube.create(good).check()
    wait_for("the backfill", lambda: kube.get(good)["metadata"].get("annotations"))
    assert passes(daemon, "audit") == 1


def test_reports_follow_the_objects_and_a_second_pass_writes_nothing(
    aws_cluster, aws_proxy, product, kube
):
    optional.install(kube, "Report")
    kube.create(machine_set("aws", "a-malformed", blockDevices="none", ami=[7])).check()
    sound = kube.create(machine_set("aws", "sound")).check()
    broken = kube.create(machine_set("aws", "broken", ami=UNKNOWN_AMI)).check()
    masters = kube.create(control_plane_machine_set("aws", ami=UNKNOWN_AMI)).check()
    alone = kube.create(machine("aws", "alone", ami=UNKNOWN_AMI)).check()
    for _ in range(110):  # more than a page
        kube.create(member_of(broken, machine("aws", ami=UNKNOWN_AMI))).check()

    first = once(product, kube, "--backfill=false")
    assert first.returncode == 0, first.stderr
    found = reports(kube)
    assert found.keys() == {"a-malformed", "sound", "broken", "cluster", "alone"}
    assert found["sound"]["summary"] == {"pass": 1, "fail": 0, "warn": 0, "error": 0, "skip": 0}
    assert found["a-malformed"]["summary"]["fail"]
    assert [
        (r["rule"], r["result"], r["properties"]["field"]) for r in found["broken"]["results"]
    ] == [("aws-ami-not-found", "fail", f"{SET_SPEC}.ami.id")]
    assert [reasons(kube, obj, "audit") for obj in (sound, broken, masters, alone)] == [
        [],
        ["CannotScale"],
        ["CannotScale"],
        ["CannotLaunch"],
    ]
    asked = aws_proxy.calls(lambda call: call.params.get("ImageId.1") == UNKNOWN_AMI["id"])
    assert len(asked) == 1

    def stored():
        return reports(kube), kube.items("Event"), kube.items("Machine")

    before = stored()
    assert once(product, kube, "--backfill=false").returncode == 0
    assert stored() == before

    kube.delete(alone).check()
    assert once(product, kube, "--backfill=false").returncode == 0
    assert reports(kube).keys() == found.keys() - {"alone"}
