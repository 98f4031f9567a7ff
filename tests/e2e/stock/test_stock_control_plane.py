"""The ControlPlaneMachineSet operator replaces no master because of us."""

import dataclasses
from contextlib import ExitStack, nullcontext

import pytest

from bed import names, policies
from bed.kube.audit import Audit
from bed.manifests import DROP, control_plane_machine_set, spec_patch
from bed.stock import control_plane, machine_api
from bed.stock.programs import CPMS, MAO
from bed.support import wait_for

pytestmark = pytest.mark.needs(CPMS)

EXAMPLES = policies.EXAMPLES
TOGETHER = {"no policy": [], "every policy": list(EXAMPLES.values())}
ONE_BY_ONE = {name: [policy] for name, policy in EXAMPLES.items()}

AWS_SPARSE = dict.fromkeys(("instanceType", "credentialsSecret", "userDataSecret", "tags"), DROP)
OPENSTACK_SPARSE = {"userDataSecret": DROP, "tags": DROP, "serverMetadata": None}
ZONE_ONLY = {"availabilityZone": names.AWS_ZONES[0]}
# We deny this one to a person, so only masters that are older than the product can have it.
NO_CLOUD = "no cloud"
TEMPLATES = {
    "aws": {
        "full": {},
        "sparse": AWS_SPARSE | {"placement": {}},
        "sparse, in one zone": AWS_SPARSE | {"placement": ZONE_ONLY, "failure_domains": []},
        "no credentials": {"credentialsSecret": DROP},
        "unnamed user data": {"userDataSecret": {}},
    },
    "openstack": {
        "full": {},
        "sparse": OPENSTACK_SPARSE,
        "sparse, in one zone": OPENSTACK_SPARSE | {"failure_domains": []},
        NO_CLOUD: OPENSTACK_SPARSE | {"cloudName": DROP, "cloudsSecret": DROP},
    },
}


@pytest.fixture(params=TEMPLATES)
def cloud(request, aws_proxy):
    control_plane.furnish(request.getfixturevalue(f"{request.param}_cluster"))
    return request.param


def labelled_as_workers(master_set):
    """The operator's dry run has the set's own labels, so only its user gives it away."""
    master_set["metadata"]["labels"] = {names.ROLE_LABEL: "infra"}
    return master_set


def replacements(audit):
    return [
        str(write)
        for write in audit.writes()
        if write.resource == "machines" and write.verb in ("create", "delete") and not write.dry_run
    ]


def dry_runs(audit):
    return [write for write in audit.writes() if write.resource == "machines" and write.dry_run]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("beside", [None, MAO], ids=["alone", "beside-the-stock-webhook"])
def test_no_master_is_outdated(cloud, beside, kube, product, stock, pki, subtests):
    server = product.serve()
    if beside:
        machine_api.start(stock, pki).register()

    def check(title, master_set, choices, older=False):
        with subtests.test(title, older=older), ExitStack() as undo:
            undo.callback(control_plane.remove, kube)
            policies.enact(kube, server)
            with server.webhooks.bypassed() if older else nullcontext():
                control_plane.install(kube, master_set)
            whole = Audit(kube)
            operator = control_plane.Operator(stock)
            undo.callback(operator.process.kill)
            for choice, chosen in choices.items():
                policies.enact(kube, server, *chosen)
                audit = Audit(kube)
                status = operator.look()
                assert (status["replicas"], status.get("updatedReplicas")) == (3, 3), choice
                wait_for("a dry run for each master", lambda a=audit: len(dry_runs(a)) >= 3)
                callees = {name for write in dry_runs(audit) for name in write.mutators}
                assert "mutate.machineguard.io" in callees
                assert ("default.machine.machine.openshift.io" in callees) == bool(beside)
            assert replacements(whole) == []
            assert "Created replacement" not in operator.process.log

    for title, changes in TEMPLATES[cloud].items():
        master_set = control_plane_machine_set(cloud, **changes)
        check(title, master_set, TOGETHER, older=True)
        if title != NO_CLOUD:
            check(title, master_set, TOGETHER | (ONE_BY_ONE if title == "sparse" else {}))
    check("labelled as workers", labelled_as_workers(control_plane_machine_set(cloud)), TOGETHER)


def assert_replaces(operator, audit, difference):
    wait_for("a replacement", lambda: "Created replacement" in operator.process.log, 120)
    wait_for("its record", lambda: replacements(audit))
    assert difference in operator.process.log
    assert operator.look().get("updatedReplicas", 0) == 0


def test_a_changed_template_is_found_outdated(cloud, kube, product, stock):
    product.serve()
    master_set = control_plane_machine_set(cloud)
    control_plane.install(kube, master_set)
    operator = control_plane.Operator(stock)
    assert operator.look()["updatedReplicas"] == 3

    audit = Audit(kube)
    changes = {"aws": {"instanceType": "m5.xlarge"}, "openstack": {"flavor": "m1.large"}}[cloud]
    kube.patch(master_set, spec_patch(master_set, **changes)).check()
    assert_replaces(operator, audit, *changes.values())


def test_our_defaults_would_outdate_them_if_we_did_not_know_the_operator(
    cloud, kube, product, stock
):
    server = product.serve()
    control_plane.install(kube, labelled_as_workers(control_plane_machine_set(cloud)))
    operator = control_plane.Operator(stock, dataclasses.replace(CPMS, account="a-stranger"))
    assert operator.look()["updatedReplicas"] == 3

    audit = Audit(kube)
    policies.enact(kube, server, EXAMPLES["team-rules"])
    operator.look()
    assert_replaces(operator, audit, "cost-center")
