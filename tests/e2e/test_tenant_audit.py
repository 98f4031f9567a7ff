"""The audit of Cluster API's and HyperShift's objects."""

import pytest

from bed import manifests
from bed.aws.scene import is_write, provider_id
from bed.kube import cluster_api, optional
from bed.kube.audit import Audit
from bed.kube.client import ref
from bed.proxy import faults
from bed.reconciling import await_a_whole_pass, events, once, reasons, start
from bed.support import wait_for
from bed.tenant import PAUSED, TEMPLATE_LINK, AwsTenant
from bed.tenant_machines import add_machine, capa_tags, stored

JOB = "tenant-audit"
CANNOT_SCALE = "machineguard_machineset_cannot_scale"
UNCHECKED = "machineguard_tenant_unchecked_objects"
UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}


def reports(kube, namespace):
    path = f"/apis/openreports.io/v1alpha1/namespaces/{namespace}/reports"
    return {it["scope"]["uid"]: it["results"] for it in kube.request("GET", path).check()["items"]}


def uid(obj):
    return obj["metadata"]["uid"]


def warned(tenant):
    """The kind, name and reason of each Warning in its namespace."""
    found = tenant.kube.items("Event", tenant.namespace, fieldSelector="type=Warning")
    return sorted(
        (it["involvedObject"]["kind"], it["involvedObject"]["name"], it["reason"]) for it in found
    )


def test_a_vanished_image_is_reported_once_on_each_set_until_it_is_back(
    openstack_tenant, openstack, openstack_front, management, product
):
    tenant, image = openstack_tenant, {"filter": {"name": "audited"}}
    optional.install(management, "Report")
    uploaded = openstack.upload_image("audited")
    tenant.store(tenant.template("audited", image=image), tenant.template("unused", image=image))
    deployment = stored(tenant, tenant.deployment(template="audited"))
    for name, replicas in [("current", 1), ("superseded", 0)]:
        made = tenant.deployment(name, template="audited", kind="MachineSet", replicas=replicas)
        add_machine(tenant, name, stored(tenant, made, deployment), image=image)
    paused = tenant.deployment("paused", template="audited")
    paused["metadata"]["annotations"] = {PAUSED: ""}
    tenant.store(paused)
    masters = stored(tenant, tenant.control_plane(template="audited", replicas=1))
    sets = [deployment, masters, stored(tenant, tenant.node_pool(imageName="audited"))]

    def results():
        found = reports(management, tenant.namespace)
        assert set(found) <= set(map(uid, sets))
        return [{it["result"] for it in found.get(uid(obj), [])} for obj in sets]

    daemon = start(product, management, *tenant.flags, "--interval", "1s")
    wait_for("the Reports", lambda: results() == [{"pass"}] * 3)
    assert warned(tenant) == []

    openstack.delete_image(uploaded)
    wait_for("the faults", lambda: results() == [{"fail"}] * 3)
    await_a_whole_pass(daemon, JOB)
    assert warned(tenant) == [
        ("KubeadmControlPlane", "demo-masters", "CannotScale"),
        ("MachineDeployment", "workers", "CannotScale"),
        ("NodePool", "pool", "CannotScale"),
    ]
    assert [daemon.metric(CANNOT_SCALE, family=it) for it in ("ClusterAPI", "HyperShift")] == [2, 1]
    (result,) = reports(management, tenant.namespace)[uid(deployment)]
    assert result["rule"] == "openstack-image-not-found"
    assert result["properties"] == {
        "action": "deny",
        "field": TEMPLATE_LINK,
        "source.kind": "OpenStackMachineTemplate",
        "source.namespace": tenant.namespace,
        "source.name": "audited",
        "source.field": "spec.template.spec.image.filter.name",
    }

    with openstack_front.inject(faults.status(503), service="glance"):
        openstack.upload_image("audited")
        await_a_whole_pass(daemon, JOB)
        assert (daemon.metric(CANNOT_SCALE), results()) == (3, [{"fail"}] * 3)
    wait_for("the Reports to clear", lambda: results() == [{"pass"}] * 3)
    for obj in sets:
        assert reasons(management, obj, "audit") == ["CannotScale", "FaultsCleared"]
    assert daemon.metric(CANNOT_SCALE) == 0

    management.delete(deployment).check()
    wait_for("its series to go", lambda: 'name="workers"' not in daemon.metrics())


def test_one_tenants_dead_cloud_neither_holds_up_nor_reaches_another(
    aws_tenant, openstack_tenant, openstack_front, management, product
):
    optional.install(management, "Report")
    unreachable = stored(openstack_tenant, openstack_tenant.deployment())
    aws_tenant.store(aws_tenant.template("wrong", ami=UNKNOWN_AMI))
    wrong = stored(aws_tenant, aws_tenant.deployment(template="wrong"))
    flags = (*aws_tenant.flags, *openstack_tenant.flags)

    with openstack_front.inject(faults.hang()):
        daemon = start(product, management, *flags)
        wait_for("the other's Event", lambda: events(management, wrong, "audit"))
        assert reports(management, openstack_tenant.namespace) == {}
        daemon.stop()

    with openstack_front.inject(faults.status(503)):
        daemon.launch()
        wait_for("a pass", lambda: daemon.metric(UNCHECKED))
        assert daemon.metric(UNCHECKED, tenant_namespace=aws_tenant.namespace) == 0
        assert not daemon.metric("machineguard_reconciler_passes_total", result="failure")
        assert f'set_namespace="{openstack_tenant.namespace}"' not in daemon.metrics()
        assert once(product, management, *flags).returncode == 1
    (result,) = reports(management, openstack_tenant.namespace)[uid(unreachable)]
    assert (result["result"], result["rule"]) == ("error", "fact-unknown")
    said = str(management.items("Event", aws_tenant.namespace))
    assert "CannotScale" in said
    assert openstack_tenant.namespace not in said
    assert "HTTP 503" not in said


def test_broken_links_and_instances_are_reported_and_no_job_acts_on_them(
    aws_tenant, aws_scene, aws_proxy, aws, ec2, management, product
):
    tenant, ec2.slow_polls = aws_tenant, 0
    optional.install(management, "Report")
    unlinked = stored(tenant, tenant.deployment("unlinked", template="missing"))
    pool = stored(tenant, tenant.node_pool())
    instance = aws_scene.instance("stopped", capa_tags("demo"))
    machine, _ = add_machine(tenant, "stopped", unlinked, provider_id=provider_id(instance))
    aws.client("ec2").stop_instances(InstanceIds=[instance])
    failed, _ = add_machine(tenant, "failed", ami=UNKNOWN_AMI)
    management.set_status(failed, {"phase": "Failed"})

    writes = Audit(management)
    eager = ("--replace-failed-workers", "--protect-images", "--orphans", "delete")
    eager += ("--stuck-after", "0s", "--actuator", "always", "--actuator-patience", "1s")
    # Without --hosted-credentials.
    run = once(product, management, "--tenant-namespace", tenant.namespace, *eager)
    assert run.returncode == 1
    assert "NodePool" in run.stderr
    assert warned(tenant) == [
        ("HostedCluster", "hosted", "OrphanSweepPartial"),
        ("Machine", "failed", "CannotLaunch"),
        ("Machine", "stopped", "InstanceStopped"),
        ("MachineDeployment", "unlinked", "CannotScale"),
    ]
    assert f"[link-not-found] {TEMPLATE_LINK}" in events(management, unlinked, "audit")[0][1]
    assert f"--instance-ids {instance}" in events(management, machine, "instance")[0][1]
    assert {it["result"] for it in reports(management, tenant.namespace)[uid(pool)]} == {"error"}
    assert [it for it in map(str, writes.writes()) if "machines" in it or "nodepools" in it] == []
    assert aws_proxy.calls(lambda it: is_write(it) or "DryRun" in it.params) == []

    daemon = start(product, management, *tenant.flags, "--interval", "1s")
    down = ("machineguard_tenant_instances_down",)
    wait_for("the gauge", lambda: daemon.metric(*down, role="worker", state="stopped") == 1)
    assert daemon.metric("machineguard_instances_down") == 0
    aws.client("ec2").start_instances(InstanceIds=[instance])
    tenant.store(tenant.template("missing"))
    wait_for("the start", lambda: reasons(management, machine, "instance")[-1] == "InstanceRunning")
    wait_for("the link", lambda: reasons(management, unlinked, "audit")[-1] == "FaultsCleared")


def test_machine_sets_of_one_name_in_both_families_stay_apart(aws_cluster, aws, kube, product):
    cluster_api.install(kube)
    optional.install(kube, "Report")
    own = kube.create(manifests.machine_set("aws", "twin")).check()
    tenant = AwsTenant(kube, aws, namespace=own["metadata"]["namespace"])
    tenant.store(*tenant.surroundings(), tenant.template("wrong", ami=UNKNOWN_AMI))
    twin = stored(tenant, tenant.deployment("twin", template="wrong", kind="MachineSet"))

    daemon = start(product, kube, *tenant.flags, "--interval", "1s")
    await_a_whole_pass(daemon)
    await_a_whole_pass(daemon, JOB)
    labels = f'kind="MachineSet",set_namespace="{tenant.namespace}",name="twin"'
    assert f"{CANNOT_SCALE}{{{labels}}} 0" in daemon.metrics()
    assert f'{CANNOT_SCALE}{{{labels},family="ClusterAPI"}} 1' in daemon.metrics()
    assert [reasons(kube, it, "audit") for it in (own, twin)] == [[], ["CannotScale"]]
    writes = Audit(kube)
    await_a_whole_pass(daemon)
    assert {uid(own), uid(twin)} <= set(reports(kube, tenant.namespace))
    assert [it for it in map(str, writes.writes()) if "reports" in it] == []


@pytest.mark.parametrize("capi_version", [None])
def test_a_plain_cluster_logs_no_failure_and_later_crds_are_picked_up(
    management, aws, aws_proxy, product
):
    tenant = AwsTenant(management, aws, cluster_api.OLD)
    daemon = start(product, management, *tenant.flags, "--interval", "1s")
    await_a_whole_pass(daemon, JOB)
    assert [it for it in daemon.records() if it["level"] in ("WARN", "ERROR")] == []

    cluster_api.install(management, version=cluster_api.OLD)
    tenant.store(*tenant.surroundings(), tenant.template("wrong", ami=UNKNOWN_AMI))
    wrong = stored(tenant, tenant.deployment(template="wrong"))
    wait_for("the fault", lambda: "aws-ami-not-found" in str(events(management, wrong, "audit")))


def test_an_exception_for_a_tenants_object_is_not_called_unmatched(aws_tenant, management, product):
    def excepting(name):
        exception = {"rule": "aws-ami-not-found", "reason": "agreed", "expires": "2999-01-01"}
        exceptions = [exception | {"match": {"names": [name]}}]
        spec = {"match": {"families": ["ClusterAPI"]}, "exceptions": exceptions}
        return management.create(ref("MachinePolicy", name, spec=spec)).check()

    def reason(policy):
        conditions = management.get(policy)["status"]["conditions"]
        return {it["type"]: it["reason"] for it in conditions}["ExceptionsCurrent"]

    aws_tenant.store(aws_tenant.deployment())
    policies = [excepting("workers"), excepting("gone")]
    once(product, management, *aws_tenant.flags)
    assert [reason(it) for it in policies] == ["Current", "Unmatched"]
