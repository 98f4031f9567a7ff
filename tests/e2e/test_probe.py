"""`machineguard probe`, which `helm test` runs."""

from bed.kube.client import ref
from bed.support import wait_for


def test_the_probe_needs_no_field_that_old_releases_lack(aws_guard, kube, product):
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "machines.machine.openshift.io"},
    }
    versions = kube.get(crd)["spec"]["versions"]
    hooks = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/lifecycleHooks"

    def hooks_are_pruned():
        hooked = ref("Machine", "a", spec={"lifecycleHooks": {}})
        result = kube.as_user("system:kube-controller-manager").create(hooked, dry_run=True)
        return "lifecycleHooks" not in result.check()["spec"]

    kube.patch(crd, [{"op": "remove", "path": hooks}]).check()
    try:
        wait_for("the schema of 4.9", hooks_are_pruned)
        run = product.run("probe", "--kubeconfig", kube.kubeconfig)
        assert (run.returncode, run.stdout.count("webhook answers")) == (0, 2), run.stdout
    finally:
        kube.patch(crd, {"spec": {"versions": versions}}).check()
        wait_for("the schema of today", lambda: not hooks_are_pruned())
