"""`machineguard why` for Cluster API and HyperShift, on a cluster with nothing of OpenShift's."""

import pytest

from bed import manifests
from bed.aws.scene import provider_id
from bed.kube import cluster_api
from bed.tenant import AwsTenant
from bed.tenant_machines import add_machine, boot, capa_tags, condition, stored

UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}


@pytest.fixture
def why(product):
    def run(tenant, *words):
        return product.run("why", "--kubeconfig", tenant.kube.kubeconfig, *tenant.flags, *words)

    return run


def causes(run):
    return [cause["id"] for cause in run.json()["causes"]]


def affected(cause):
    return {(it["kind"], it["name"]): it["effect"] for it in cause["affects"]}


@pytest.mark.parametrize("capi_version", [cluster_api.NEW, cluster_api.OLD])
def test_one_fault_of_a_template_is_one_cause_with_its_source(aws_tenant, management, why):
    tenant = aws_tenant
    tenant.store(tenant.template("wrong", ami=UNKNOWN_AMI))
    deployment = stored(tenant, tenant.deployment(template="wrong"))
    made = stored(tenant, tenant.deployment("set", template="wrong", kind="MachineSet"), deployment)
    _, provider = add_machine(tenant, "set-a", made, ami=UNKNOWN_AMI)
    error = (
        f"failed to create AWSMachine instance: The image id '[{UNKNOWN_AMI['id']}]' does not exist"
    )
    failed = condition("InstanceReady", "False", "InstanceProvisionFailed", error)
    management.set_status(provider, {"conditions": [failed]})

    for names in ([], ["md/workers"], ["machinedeployment", "workers"], ["workers"]):
        run = why(tenant, *names, "-o", "json")
        (cause,) = run.json()["causes"]
        assert (run.returncode, cause["id"], run.json()["notExamined"]) == (1, "spec-fault", [])
        assert affected(cause) == {
            ("Machine", "set-a"): "provisioning",
            ("MachineDeployment", "workers"): "below-replicas",
        }
        assert any(error in it["text"] for it in cause["evidence"])
    (cause,) = why(tenant, "ms/set", "-o", "json").json()["causes"]
    assert {it["family"] for it in cause["affects"]} == {"ClusterAPI"}

    for name in ("machine/set-a", "machine.cluster.x-k8s.io/set-a", "awsmachine/set-a"):
        (cause,) = why(tenant, name, "-o", "json").json()["causes"]
        source = {"kind": "AWSMachine", "namespace": tenant.namespace, "name": "set-a"}
        assert cause["source"] == {"object": source, "field": "spec.ami.id"}
    text = why(tenant).stdout
    assert "aws-ami-not-found" in text
    assert "Nodes and pods of workload clusters are out of reach" in text
    assert "machine-api" not in text


def test_links_identities_pauses_and_a_new_cluster(aws_tenant, management, why):
    tenant = aws_tenant
    tenant.store(tenant.deployment("unlinked", template="missing"))
    (cause,) = why(tenant, "unlinked", "-o", "json").json()["causes"]
    assert cause["id"] == "broken-link"
    assert 'AWSMachineTemplate "missing" was not found' in cause["message"]
    management.delete(tenant.deployment("unlinked")).check()

    tenant.store(tenant.control_plane())
    machine, _ = add_machine(tenant, "new")
    management.patch(
        machine,
        {
            "spec": {
                "bootstrap": {
                    "dataSecretName": None,
                    "configRef": tenant.link("AWSMachine", "config"),
                }
            }
        },
    ).check()
    management.set_status(
        tenant.cluster(), {"initialization": {"infrastructureProvisioned": False}}
    )
    assert causes(why(tenant, "new", "-o", "json")) == [
        "cluster-not-provisioned",
        "no-bootstrap-data",
    ]
    young = why(tenant, "-o", "json")
    assert (young.returncode, len(young.json()["inProgress"])) == (0, 2)

    no_vpc = condition("VpcReady", "False", "VpcReconciliationFailed", "VpcLimitExceeded")
    management.set_status(tenant.provider_cluster(), {"conditions": [no_vpc]})
    (cause,) = why(tenant, "kcp/demo-masters", "-o", "json").json()["causes"]
    assert (cause["id"], "VpcLimitExceeded" in cause["message"]) == ("cluster-error", True)

    identity = tenant.credentials()[1]
    management.patch(identity, {"spec": {"allowedNamespaces": {"list": ["other"]}}}).check()
    assert "[identity-not-allowed]" in why(tenant, "new").stdout

    management.patch(tenant.cluster(), {"spec": {"paused": True}}).check()
    (cause,) = why(tenant, "new", "-o", "json").json()["causes"]
    assert cause["id"] == "paused"
    assert 'Cluster "demo" is paused by spec.paused' in cause["message"]


def test_servers_that_are_stopped_gone_without_a_node_or_held(
    openstack_tenant, openstack, management, why
):
    tenant, server = openstack_tenant, boot(openstack_tenant, "node")
    machine, _ = add_machine(
        tenant, "node", provider_id=f"openstack:///{server['id']}", has_node=False
    )
    assert causes(why(tenant, "osm/node", "-o", "json")) == ["no-node"]
    assert causes(why(tenant, "--stuck-after", "0s", "-o", "json")) == ["no-node"]
    management.set_status(machine, {"phase": "Running", "nodeRef": {"name": "node"}})
    healthy = why(tenant)
    assert (healthy.returncode, healthy.stdout.splitlines()[0]) == (0, "Nothing is wrong.")
    assert why(tenant, "--offline").returncode == 3

    openstack.delete_server(server)
    (cause,) = why(tenant, "node", "-o", "json").json()["causes"]
    assert cause["id"] == "instance-gone"
    assert cause["next"].startswith("kubectl delete machines.cluster.x-k8s.io node -n team-")

    hook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup"
    held = {"finalizers": ["machine.cluster.x-k8s.io"], "annotations": {hook: ""}}
    management.patch(machine, {"metadata": held}).check()
    management.delete(machine).check()
    run = why(tenant, "node", "-o", "json")
    assert (run.json()["stage"], causes(run)) == ("deleting", ["hook"])
    management.patch(machine, {"metadata": {"finalizers": None}}).check()


def test_a_node_pool_is_explained_by_its_machines_in_the_hosted_namespace(
    aws_tenant, aws_scene, aws, ec2, management, why
):
    tenant, ec2.slow_polls = aws_tenant, 0
    pool = stored(tenant, tenant.node_pool())
    bad = condition("ValidReleaseImage", "False", "ValidationFailed", "manifest unknown")
    management.set_status(pool, {"conditions": [bad]})
    assert causes(why(tenant, "nodepool/pool", "-o", "json")) == ["set-error"]

    management.set_status(pool, {"conditions": []})
    instance = aws_scene.instance("pool-a", capa_tags(tenant.infra_id))
    add_machine(tenant, "pool-a", pool="pool", provider_id=provider_id(instance))
    assert why(tenant, "np/pool").returncode == 0
    aws.client("ec2").stop_instances(InstanceIds=[instance])
    (cause,) = why(tenant, "np/pool", "-o", "json").json()["causes"]
    assert cause["id"] == "instance-stopped"
    assert affected(cause) == {
        ("Machine", "pool-a"): "not-ready",
        ("NodePool", "pool"): "below-replicas",
    }


def test_a_name_that_both_families_have_keeps_meaning_the_machine_apis(aws_cluster, aws, kube, why):
    cluster_api.install(kube)
    kube.create(manifests.machine("aws", "twin")).check()
    tenant = AwsTenant(kube, aws)
    tenant.store(*tenant.surroundings())
    add_machine(tenant, "twin")
    for name, family in [("twin", None), ("machine/twin", None), ("ma/twin", "ClusterAPI")]:
        assert why(tenant, name, "-o", "json").json().get("family") == family
    missing = why(tenant, "md/twin")
    assert (missing.returncode, 'no MachineDeployment "twin"' in missing.stderr) == (2, True)


def test_the_namespaces_that_were_not_named_are_listed(aws_tenant, aws, management, product, why):
    other = AwsTenant(management, aws)
    other.store(*other.surroundings(), other.deployment(replicas=0))
    aws_tenant.store(aws_tenant.deployment(replicas=0))

    def unexamined(run):
        return " ".join(entry["message"] for entry in run.json()["notExamined"])

    bare = product.run("why", "--kubeconfig", management.kubeconfig, "-n", "default", "-o", "json")
    assert (bare.returncode, aws_tenant.namespace in unexamined(bare)) == (3, True)
    named = why(aws_tenant, "-o", "json")
    assert named.returncode == 0, named.stdout
    assert f"in {other.namespace}: not a --tenant-namespace" in unexamined(named)
    assert unexamined(why(aws_tenant, *other.flags, "-o", "json")) == ""

    flags = ("--kubeconfig", management.kubeconfig, *aws_tenant.flags, "-o", "json")
    (cluster,) = product.run("capacity", *flags).json()["clusters"]
    assert cluster["notExamined"] == [unexamined(named)]
