"""Leader election, and how the process ends."""

from bed.kube.client import ref
from bed.manifests import machine
from bed.product import Daemon, environment
from bed.reconciling import NAME, once, passes, start
from bed.support import wait_for

LEASE = ref("Lease", NAME, "default")


def leads(daemon):
    return daemon.metric("machineguard_reconciler_leader") == 1


def test_of_two_replicas_one_leads(aws_cluster, product, kube):
    flags = ("--lease-namespace=default", "--lease-duration=8s")
    first = start(product, kube, *flags)
    wait_for("a pass", lambda: passes(first, "audit"))
    second = start(product, kube, *flags)
    renewed = kube.get(LEASE)["spec"]["renewTime"]
    wait_for("a renewal", lambda: kube.get(LEASE)["spec"]["renewTime"] != renewed)
    assert (leads(first), leads(second), passes(second, "audit")) == (True, False, 0)

    assert first.stop() == 0
    wait_for("the hand-over", lambda: leads(second))
    assert kube.get(LEASE)["spec"]["leaseTransitions"] == 1

    kube.patch(LEASE, {"spec": {"holderIdentity": "other", "leaseDurationSeconds": 2}}).check()
    assert second.wait() == 1
    assert second.records()[-1]["error"] == "another process took the Lease"

    first.launch()
    wait_for("the silent holder to lapse", lambda: leads(first))
    assert first.stop() == 0
    assert not kube.get(LEASE)["spec"]["holderIdentity"]


def test_a_job_that_fails_stops_no_other_and_sets_the_exit_status(aws_cluster, product, kube):
    rules = [{"apiGroups": ["*"], "resources": ["machines"], "verbs": ["list", "patch"]}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "machines-only"}
    subject = ref("ServiceAccount", "machines-only")["metadata"] | {"kind": "ServiceAccount"}
    kube.create(ref("Role", "machines-only", rules=rules)).check()
    kube.create(ref("RoleBinding", "machines-only", roleRef=role, subjects=[subject])).check()
    bare = kube.create(machine("aws")).check()

    limited = kube.kubeconfig_for("machines-only")
    done = product.run("--once", "--reports=false", "--kubeconfig", limited, name=NAME)
    assert done.returncode == 1
    assert "cannot list MachineSets" in done.stderr
    assert kube.get(bare)["metadata"]["annotations"]
    assert not kube.items("Lease", "default")


def test_it_is_not_ready_and_does_nothing_until_it_may_read_the_cluster(
    aws_cluster, product, kube, tmp_path
):
    words = ("--kubeconfig", kube.kubeconfig_for("late"), "--lease-namespace=default")
    daemon = Daemon(NAME, words, tmp_path / "late.log", environment(tmp_path, product.env))
    daemon.start(lambda: "Infrastructure" in daemon.admin("/readyz").text, timeout=60)
    try:
        assert daemon.admin("/readyz").status == 503
        assert daemon.metric("machineguard_watch_failing", resource="Infrastructure") == 1
        assert not passes(daemon, "audit")

        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole"}
        subject = ref("ServiceAccount", "late")["metadata"] | {"kind": "ServiceAccount"}
        binding = {"roleRef": role | {"name": "cluster-admin"}, "subjects": [subject]}
        kube.create(ref("ClusterRoleBinding", "late", **binding)).check()
        wait_for("a pass", lambda: passes(daemon, "orphans"), 90)
        assert daemon.admin("/readyz").ok
        # No spec names an account, so there is nothing to sweep.
        counted = {"job_name": "orphans", "result": "success"}
        assert not daemon.metric("machineguard_reconciler_passes_total", **counted)
    finally:
        daemon.kill()


def test_what_cannot_run_says_why(product, kube):
    for done, cause in (
        (product.run("--once", name=NAME), "give --kubeconfig"),
        (once(product, kube, "--interval=0s"), "at least 1s"),
    ):
        assert done.returncode == 2
        assert cause in done.stderr
