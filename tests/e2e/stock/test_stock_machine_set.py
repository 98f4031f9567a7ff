"""A cluster on OpenStack in which the stock controllers and all of machineguard run together."""

import pytest

from bed import names, policies, reconciling
from bed.kube import nodes, optional, quiet
from bed.kube.audit import Audit
from bed.kube.client import collection_path, ref
from bed.kube.openshift import set_cluster_version
from bed.manifests import DROP, SET_SPEC, control_plane_machine_set, machine_set
from bed.openstack import contents
from bed.openstack.leftovers import Leftovers
from bed.stock import control_plane, machine_api
from bed.stock.programs import CPMS, MAO, MAPO
from bed.support import wait_for
from bed.verdict import assert_admitted, assert_denied

pytestmark = [pytest.mark.needs(MAO, MAPO), pytest.mark.timeout(900)]

LAUNCH = 300  # seconds
ELECT = ("--leader-elect", f"--leader-elect-resource-namespace={names.NAMESPACE}")
JOBS = ("audit", "backfill", "diagnose", "policies", "orphans")
GUARDED = "machineguard.io/guarded"
PROVIDER_LEASE = ref("Lease", "cluster-api-provider-openstack-leader")


@pytest.fixture
def reconciler(openstack_cluster, kube, product, stock, pki):
    set_cluster_version(kube, MAPO.release)
    optional.install(kube, "Report")
    machine_api.start(stock, pki, *ELECT).register()
    stock.start(MAPO, *ELECT)
    wait_for("MAPO to lead", lambda: kube.exists(PROVIDER_LEASE), 120)
    flags = ("--interval=3s", "--orphan-min-age=0s", "--actuator=standby", "--standby-after=5s")
    return reconciling.start(product, kube, *flags)


@pytest.fixture
def server(reconciler, kube, product):
    server = product.serve()
    policies.enact(kube, server, policies.EXAMPLES["team-rules"], policies.EXAMPLES["vcpu-cap"])
    return server


def run(kube, obj, role="worker"):
    """The provider launches it, and the test is its kubelet and node linker."""
    nodes.await_phase(kube, obj, "Provisioned", LAUNCH)
    nodes.join(kube, obj, role=role)
    return nodes.await_phase(kube, obj, "Running", LAUNCH)


def run_member(kube, workers):
    selector = f"{names.SET_LABEL}={workers['metadata']['name']}"
    (member,) = wait_for("its Machine", lambda: kube.items("Machine", labelSelector=selector), 120)
    running = run(kube, member)
    wait_for("a ready replica", lambda: kube.get(workers)["status"].get("readyReplicas") == 1, 120)
    return running


def test_a_set_is_judged_by_both_and_scaled_to_a_running_server(server, kube, kubectl, openstack):
    misspelt = kubectl.apply(machine_set("openstack", replicas=0, image="rhcos-45"))
    assert_denied(misspelt, {("openstack-image-not-found", f"{SET_SPEC}.image")})

    # We only warn a controller, so this refusal is stock's alone.
    mismatched = machine_set("openstack", replicas=0)
    mismatched["spec"]["selector"] = {"matchLabels": {"app": "other"}}
    refused = kubectl.as_user(names.MACHINE_CONTROLLER).apply(mismatched)
    assert '"validation.machineset.machine.openshift.io" denied' in refused.message
    assert "`selector` does not match template `labels`" in refused.message

    sparse = dict.fromkeys(("cloudName", "cloudsSecret", "userDataSecret"), DROP)
    root = {"diskSize": 1, "sourceUUID": "rhcos-4.5"}
    workers = machine_set("openstack", replicas=0, rootVolume=root, **sparse)
    assert_admitted(kubectl.apply(workers))
    assert contents.names(openstack) == contents.NOTHING

    audit = Audit(kube)
    assert_admitted(kubectl.scale(workers, 1))
    worker = run_member(kube, workers)
    assert GUARDED in worker["metadata"]["annotations"]
    held = contents.contents(openstack)
    (launched,) = held["servers"]
    assert launched["status"] == "ACTIVE"
    assert worker["spec"]["providerID"].endswith(f"/{launched['id']}")
    assert "cost-center=1000" in launched["tags"]
    assert (len(held["ports"]), len(held["volumes"])) == (1, 1)

    assert_admitted(kubectl.scale(workers, 0))
    nodes.await_gone(kube, worker, LAUNCH)
    wait_for("an empty project", lambda: contents.names(openstack) == contents.NOTHING, LAUNCH)
    assert kube.items("Node") == []

    writers = {write.user for write in audit.writes() if write.resource.startswith("machines/")}
    assert writers == {names.MACHINE_CONTROLLER, "admin"}, "only stock and the node linker"


@pytest.mark.needs(CPMS)
def test_after_a_quiet_minute_nobody_is_writing(server, reconciler, kube, stock, openstack):
    openstack.set_quota("nova", cores=-1, ram=-1)
    masters = control_plane_machine_set("openstack", failure_domains=[])
    older, *newer = control_plane.masters_of(masters)
    with server.webhooks.bypassed():
        kube.create(older).check()
    for master in newer:
        kube.create(master).check()
    workers = kube.create(machine_set("openstack")).check()
    for master in (older, *newer):
        run(kube, master, "master")
    run_member(kube, workers)
    kube.create(masters).check()
    control_plane.furnish(kube)
    operator = control_plane.Operator(stock)
    assert operator.look()["updatedReplicas"] == 3

    # Each job has something to say, and so a reason to say it again.
    broken = kube.create(machine_set("openstack", replicas=0, image="rhcos-lab")).check()
    openstack.delete_image("rhcos-lab")
    leftovers = Leftovers(openstack)
    orphan = leftovers.server("worker-lost", leftovers.port("worker-lost-0"))
    reports = collection_path(optional.manifest("Report", "", names.NAMESPACE))
    said = {
        "the backfill": lambda: GUARDED in kube.get(older)["metadata"]["annotations"],
        "the audit": lambda: "CannotScale" in reconciling.reasons(kube, broken, "audit"),
        "the Reports": lambda: len(kube.request("GET", reports).check()["items"]) >= 3,
        "a policy's status": lambda: kube.get(ref("MachinePolicy", "team-rules")).get("status"),
        "the orphan": lambda: orphan["id"] in str(kube.items("Event", "default")),
    }
    for what, done in said.items():
        wait_for(what, done, 120)

    # The provider looks at a Machine again 30 s after it has launched it.
    quiet.await_rest(kube, 35)
    audit, before = Audit(kube), successes(reconciler)
    assert quiet.disturbances(kube) == []

    assert all(count >= before[job] + 3 for job, count in successes(reconciler).items())
    assert all(controller.running for controller in stock.controllers)
    renewed = {write.name for write in audit.writes() if write.resource == "leases"}
    leaders = {f"cluster-api-provider-{name}-leader" for name in ("openstack", "machineset")}
    assert renewed >= {names.RECONCILER, *leaders}


def successes(reconciler):
    passes = "machineguard_reconciler_passes_total"
    return {job: reconciler.metric(passes, job_name=job, result="success") for job in JOBS}
