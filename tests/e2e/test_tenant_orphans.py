"""The leaks of Cluster API and HyperShift are reported, and never deleted."""

from datetime import timedelta

import pytest
import yaml

from bed.aws.scene import is_write, provider_id
from bed.proxy import faults
from bed.reconciling import await_a_whole_pass, events, start
from bed.tenant import AwsTenant
from bed.tenant_machines import add_machine, boot, capa_tags, hosted_namespace


@pytest.fixture
def orphans(product, management):
    return lambda *words: product.run("orphans", "--kubeconfig", management.kubeconfig, *words)


def instances(run):
    """The namespace and name of each leaked instance's cluster."""
    found = [it for it in run.json()["orphans"] if it["kind"] == "instance"]
    assert all(it["reportOnly"] for it in found)
    return {
        it["id"]: (it["tenantCluster"]["namespace"], it["tenantCluster"]["name"]) for it in found
    }


def gaps(run):
    return {it["name"]: " ".join(it["notExamined"]) for it in run.json()["tenantClusters"]}


def test_each_leak_is_reported_on_its_own_cluster_and_no_flag_deletes_it(
    aws_tenant, aws_scene, aws, aws_proxy, management, product, orphans
):
    tenant, other = aws_tenant, AwsTenant(management, aws)
    other.store(*other.credentials(), other.provider_cluster(), other.cluster())

    def launch(of, name, tags=(), **changes):
        tags = capa_tags("demo", f"{of.namespace}/{name}") | dict(tags)
        return aws_scene.instance(name, tags, **changes)

    add_machine(tenant, "recorded", provider_id=provider_id(launch(tenant, "recorded")))
    add_machine(tenant, "launching")
    launch(tenant, "launching", {"Name": "renamed"})
    launch(tenant, "young", age=timedelta())
    aws_scene.instance(
        "jump", capa_tags("demo") | {"sigs.k8s.io/cluster-api-provider-aws/role": "bastion"}
    )
    leaked, others = launch(tenant, "leaked"), launch(other, "launching")

    # HyperShift has cleared the finalizers of one AWSMachine, and the NodePools are gone.
    def launch_hosted(name):
        return aws_scene.instance(
            name, capa_tags(tenant.infra_id, f"{hosted_namespace(tenant)}/{name}")
        )

    add_machine(tenant, "pool-a", pool="pool", provider_id=provider_id(launch_hosted("pool-a")))
    hosted = launch_hosted("pool-b")

    flags = (*tenant.flags, *other.flags)
    run = orphans(*flags, "-o", "json")
    assert run.returncode == 1, run.stderr
    assert instances(run) == {
        leaked: (tenant.namespace, "demo"),
        others: (other.namespace, "demo"),
        hosted: (tenant.namespace, "hosted"),
    }
    assert "never deleted: the orphans of Cluster API and HyperShift" in orphans(*flags).stdout

    aws_proxy.requests.clear()
    eager = ("--orphans", "delete", "--orphan-sightings", "2", "--hosted-cleanup", "delete")
    daemon = start(product, management, *flags, *eager, "--interval", "1s")
    await_a_whole_pass(daemon, "tenant-orphans")
    await_a_whole_pass(daemon, "tenant-orphans")
    assert aws_proxy.calls(is_write) == []
    ((reason, message),) = events(management, management.get(tenant.cluster()), f"orphan-{leaked}")
    assert (reason, "Not deleted" in message) == ("OrphanFound", True)
    labels = {"tenant_namespace": tenant.namespace, "kind": "instance"}
    assert daemon.metric("machineguard_tenant_orphans", **labels) == 2
    said = str(management.items("Event", tenant.namespace))
    assert others not in said
    assert other.namespace not in said


def test_what_could_not_be_searched_is_never_clean(
    aws_tenant, aws_scene, aws_proxy, management, orphans
):
    tenant = aws_tenant
    run = orphans("-n", tenant.namespace, "-o", "json")
    assert (run.returncode, gaps(run)["demo"]) == (2, "")
    assert "--hosted-credentials" in gaps(run)["hosted"]
    assert "may be for another account" in gaps(orphans(*tenant.flags, "-o", "json"))["hosted"]

    aws_scene.group("default-worker", capa_tags(tenant.infra_id))
    clean = orphans(*tenant.flags)
    assert (clean.returncode, clean.stderr) == (0, "")
    assert f"0 orphans of Cluster {tenant.namespace}/demo in region" in clean.stdout
    with aws_proxy.inject(
        faults.aws_error("UnauthorizedOperation", 403), action="DescribeInstances"
    ):
        refused = orphans(*tenant.flags)
    assert (refused.returncode, refused.stdout.count("cannot tell whether")) == (2, 2)

    aws_scene.instance("moved", capa_tags("demo", f"{tenant.namespace}/moved"))
    management.patch(tenant.cluster(), {"spec": {"paused": True}}).check()
    run = orphans(*tenant.flags, "-o", "json")
    assert (run.returncode, run.json()["orphans"]) == (2, [])
    assert "clusterctl move" in gaps(run)["demo"]


def test_the_namespaces_that_were_not_named_are_listed(
    aws_tenant, aws_scene, aws, management, product, orphans
):
    tenant, other = aws_tenant, AwsTenant(management, aws)
    other.store(other.provider_cluster(), other.cluster())
    aws_scene.group("default-worker", capa_tags(tenant.infra_id))

    run = orphans(*tenant.flags, "-o", "json")
    (gap,) = run.json()["notExamined"]
    assert (run.returncode, f"in {other.namespace}: not a --tenant-namespace" in gap) == (0, True)
    bare = orphans()
    assert (bare.returncode, tenant.namespace in bare.stderr) == (2, True)

    config = yaml.safe_load(management.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = tenant.namespace
    (product.home / "in-context").write_text(yaml.safe_dump(config))
    run = product.run("orphans", "--kubeconfig", product.home / "in-context", "-o", "json")
    assert set(gaps(run)) == {"demo", "hosted"}


def test_a_server_is_known_by_the_description_of_its_port(openstack_tenant, openstack, orphans):
    tenant = openstack_tenant
    recorded = boot(tenant, "recorded")
    add_machine(tenant, "recorded", provider_id=f"openstack:///{recorded['id']}")
    boot(tenant, "launching")
    add_machine(tenant, "launching")
    boot(tenant, "demo-bastion")
    boot(tenant, "of-another-cluster", "demo-2")
    leaked = boot(tenant, "leaked")

    run = orphans(*tenant.flags, "--orphan-min-age", "0s", "-o", "json")
    assert instances(run) == {leaked["id"]: (tenant.namespace, "demo")}
    assert [it["name"] for it in run.json()["orphans"]] == ["leaked", "leaked-0"]
