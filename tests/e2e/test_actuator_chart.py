"""The chart grants the actuator what it needs, and only when it is on."""

from contextlib import closing

from bed import manifests
from bed.kube.nodes import await_gone, await_phase, is_evicted, join, run_pod
from bed.kube.release import Release
from bed.names import NAMESPACE
from bed.support import wait_for


def test_the_actuator_works_under_its_own_account(aws_cluster, aws_proxy, ec2, tmp_path):
    kube = aws_cluster
    with closing(Release(kube, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url})) as release:
        release.install()
        idle = release.start_reconciler()
        assert not release.may(idle, "update", "machines", NAMESPACE)
        assert not release.may(idle, "delete", "nodes", "")
        idle.stop()

        release.helm.upgrade({"reconciler.actuator.mode": "always"})
        wait_for("the new rights", lambda: release.may(idle, "update", "machines", NAMESPACE))
        release.start_reconciler()
        machine = kube.create(manifests.machine("aws")).check()
        await_phase(kube, machine, "Provisioned")
        node = join(kube, machine, ready="Unknown")
        pod = run_pod(kube, node)
        await_phase(kube, machine, "Running")

        kube.delete(machine).check()
        await_gone(kube, machine)
        assert is_evicted(kube, pod)
        assert not kube.exists(node)
