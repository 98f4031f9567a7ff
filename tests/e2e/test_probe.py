"""`machineguard probe`, which `helm test` runs."""

from bed.kube.client import ref
from bed.kube.openshift import changed_schema
from bed.names import NAMESPACE
from bed.support import wait_for


def test_the_probe_needs_no_field_that_old_releases_lack(aws_guard, kube, product):
    def hooks_are_pruned():
        hooked = ref("Machine", "a", spec={"lifecycleHooks": {}})
        result = kube.as_user("system:kube-controller-manager").create(hooked, dry_run=True)
        return "lifecycleHooks" not in result.check()["spec"]

    with changed_schema(kube, "machines", "remove", "spec/properties/lifecycleHooks"):
        wait_for("the schema of 4.9", hooks_are_pruned)
        run = product.run("probe", "--kubeconfig", kube.kubeconfig)
    wait_for("the schema of today", lambda: not hooks_are_pruned())
    assert (run.returncode, run.stdout.count("webhook answers")) == (0, 2), run.stdout


def test_the_json_has_each_webhook(aws_guard, kube, product):
    def probe():
        run = product.run("probe", "-o", "json", "--kubeconfig", kube.kubeconfig)
        return run.returncode, run.json()["webhooks"]

    place = {"family": "MachineAPI", "namespace": NAMESPACE, "answered": True}
    assert probe() == (0, [place | {"type": it} for it in ("mutating", "validating")])
    aws_guard.kill()
    status, webhooks = probe()
    assert status == 1
    assert [(it["answered"], "HTTP" in it["reason"]) for it in webhooks] == [(False, True)] * 2


def test_a_refused_dry_run_does_not_hide_a_silent_webhook(aws_guard, kube, product):
    aws_guard.kill()
    run = product.run("probe", "-n", f"{NAMESPACE},absent", "--kubeconfig", kube.kubeconfig)
    assert (run.returncode, run.stdout.count("did NOT answer")) == (2, 2), run.stdout
    assert "cannot dry-run a Machine in absent" in run.stderr
