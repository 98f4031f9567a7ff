"""`machineguard probe`, which `helm test` runs."""

from bed.kube.client import ref
from bed.kube.openshift import changed_schema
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
