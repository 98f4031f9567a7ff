"""The commands of the README and the tutorial, run as written."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from bed.kube import operators
from bed.kube.release import Release
from bed.manifests import machine_set
from bed.manual import Page, Shell
from bed.pki import Pki
from bed.support import REPOSITORY, wait_for

README, TUTORIAL = Page("README.md"), Page("docs/tutorial.md")


def block(page, start):
    (found,) = (script for script in page.blocks("sh") if script.startswith(start))
    return found


@pytest.mark.alone
@pytest.mark.compiles
@pytest.mark.timeout(1200)
def test_the_first_command_builds_no_cloud_and_that_build_says_so(tmp_path):
    command = README.blocks("sh")[0]
    assert TUTORIAL.blocks("sh")[0] == command
    done = subprocess.run(
        ["sh", "-c", command], cwd=REPOSITORY, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    README.assert_shows("machineguard demo", done.stdout)
    assert done.stdout.endswith("--no-default-features --features aws -- check\n")

    built = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target"), "demo")
    assert not list(built.glob("deps/*aws_sdk*"))
    shell = Shell(tmp_path, {"PATH": f"{built}:{os.environ['PATH']}"})
    for cloud, name in (("aws", "AWS"), ("openstack", "OpenStack")):
        printed = shell.run(f"machineguard check examples/{cloud}-good.yaml; echo $?")
        assert f"has no {name} support: use a release, or build it with" in printed
        assert f"`--features {cloud}`" in printed
        assert printed.endswith("\n2\n")


@pytest.fixture
def shell(kube, tmp_path):
    return Shell(tmp_path / "home", {"KUBECONFIG": kube.kubeconfig, "CHART": tmp_path / "chart"})


@pytest.fixture
def release(kube, aws_proxy, tmp_path):
    """On a cluster that looks like OpenShift, from a chart whose defaults stay on loopback."""
    operators.install(kube)
    with closing(Release(kube, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url})) as release:
        release.patient_chart()
        yield release
        print(release.logs())


def install(page, shell, release, kube):
    """Plays OpenShift's part while Helm waits."""
    release.start_while_helm_waits(
        lambda: shell.run(block(page, "helm install")),
        lambda: operators.issue_certificates(kube, Pki(shell.folder / "service-ca")),
    )
    wait_for("the webhook", lambda: kube.create(machine_set("aws", ami={}), dry_run=True).denials)


def test_the_readme_guards_a_cluster(openstack_cluster, openstack, shell, release):
    openstack_cluster.create(machine_set("openstack")).check()
    assert "Can every MachineSet scale?  yes" in shell.run("machineguard check")

    openstack.delete_image("rhcos-lab")
    install(Page("README.md"), shell, release, openstack_cluster)
    (example,) = (example for example in README.examples() if example.checked_by)
    example.assert_matches(shell.run(example.command))


@pytest.mark.parametrize("cloud", ["openstack", "aws"])
def test_the_tutorial_leads_to_a_denial(request, cloud, shell, release):
    kube, page = request.getfixturevalue(f"{cloud}_cluster"), Page("docs/tutorial.md")
    kube.create(machine_set(cloud)).check()
    install(page, shell, release, kube)
    (example,) = (it for it in page.examples() if it.checked_by and f"[{cloud}-" in it.output)
    change = block(page, "workers=") + example.command
    example.assert_matches(shell.run(change))

    assert "uninstalled" in shell.run(block(page, "helm uninstall"))
    wait_for("the webhooks to go", lambda: " patched" in shell.run(change))
