"""The commands that take a Cluster API or HyperShift user to a first denial, run as written."""

import json
from contextlib import closing

import pytest
import yaml

from bed import names
from bed.kube.client import ref
from bed.kube.release import Release
from bed.manual import Page, Shell
from bed.support import HOST, REPOSITORY, wait_for
from bed.tenant import AwsTenant, OpenStackTenant


def block(page, part):
    (found,) = (script for script in page.blocks("sh") if part in script)
    return found


@pytest.fixture
def release(management, aws_proxy, tmp_path):
    with closing(Release(management, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url})) as release:
        yield release
        print(release.logs())


@pytest.fixture
def shell(management, release, tmp_path):
    chart = release.patient_chart({"tenants.endpoints": [HOST]})
    return Shell(tmp_path / "home", {"KUBECONFIG": management.kubeconfig, "CHART": chart})


def install(script, shell, release, kube, faulty):
    release.start_while_helm_waits(lambda: shell.run(script))
    wait_for("the webhook", lambda: kube.create(faulty, dry_run=True).warnings)


@pytest.mark.parametrize("cloud", ["aws", "openstack"])
def test_the_manual_leads_to_a_denial_and_its_fix(request, cloud, management, shell, release):
    page, fixture = Page("docs/how-to/guard-cluster-api.md"), request.getfixturevalue
    if cloud == "aws":
        tenant = AwsTenant(management, fixture("aws"), namespace="default")
    else:
        clouds = fixture("openstack"), fixture("openstack_front")
        tenant = OpenStackTenant(management, *clouds, namespace="default")
    tenant.store(*tenant.surroundings(), tenant.deployment())
    unlinked = tenant.deployment("a", cluster="missing")
    install(block(page, "clusterApi.namespaces"), shell, release, management, unlinked)

    functions = block(page, "workers=")
    (slip,) = (it for it in page.examples() if it.checked_by and f"{cloud}machine" in it.output)
    slip.assert_matches(shell.run(functions + slip.command))
    (mended,) = (it for it in page.examples() if "mended" in it.command)
    mended.assert_matches(shell.run(functions + mended.command))
    assert shell.run(functions + block(page, "kubectl delete")).count(" deleted") == 2


def test_the_manual_guards_hypershift(management, aws, shell, release):
    page = Page("docs/how-to/guard-cluster-api.md")
    tenant = AwsTenant(management, aws, namespace="clusters")
    tenant.store(tenant.hosted_cluster(), tenant.node_pool())
    keys = f"aws_access_key_id = {names.AWS_SECRET_KEY_ID}\naws_secret_access_key = not-a-real-key"
    (shell.folder / "credentials").write_text(f"[default]\n{keys}\n")
    assert "secret/hosted-aws created" in shell.run(block(page, "--from-file=credentials"))
    unlinked = tenant.node_pool("a", cluster="missing")
    install(block(page, "hypershift.namespaces"), shell, release, management, unlinked)
    (example,) = (it for it in page.examples() if "nodepools" in it.command)
    example.assert_matches(shell.run(example.command))


EXAMPLES = {
    "cluster-api-aws-good": set(),
    "cluster-api-openstack-good": set(),
    "cluster-api-aws-bad": {
        ("aws-instance-type-not-found", "spec.template.spec.instanceType"),
        ("aws-key-pair-not-found", "spec.sshKeyName"),
    },
    "cluster-api-openstack-bad": {
        ("openstack-image-not-found", "spec.template.spec.image.filter.name"),
        ("openstack-flavor-not-found", "spec.template.spec.flavor"),
    },
    "hypershift-bad": {
        ("aws-architecture-mismatch", "spec.platform.aws.instanceType"),
        ("aws-subnet-not-found", "spec.platform.aws.subnet.id"),
    },
}


@pytest.mark.parametrize(("name", "faults"), EXAMPLES.items(), ids=EXAMPLES)
def test_an_example_is_valid_and_as_good_or_bad_as_it_says(management, product, name, faults):
    file, inventory = (REPOSITORY / f"examples/{it}.yaml" for it in (name, "inventory"))
    management.apply(ref("Namespace", "clusters")).check()
    for obj in yaml.safe_load_all(file.read_text()):
        # Server-side apply refuses an unknown field.
        management.apply(obj, dry_run=True).check()
    run = product.run("check", "--inventory", inventory, "-o", "json", file)
    findings = json.loads(run.stdout)["findings"]
    assert {(it["rule"], it.get("source", it)["field"]) for it in findings} == faults
    assert run.returncode == bool(faults)
