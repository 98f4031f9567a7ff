"""`machineguard check` of Cluster API's and HyperShift's objects, in files and in a cluster."""

import json

import pytest
import yaml

from bed import names
from bed.kube import cluster_api
from bed.kube.client import ref
from bed.manifests import machine_set
from bed.process import find_tool
from bed.support import REPOSITORY
from bed.tenant import TEMPLATE_LINK, AwsTenant
from bed.verdict import pairs

GONE = {"id": "ami-00000000000000000"}
AMI_FIELD = "spec.template.spec.ami.id"


def check(product, objects, *flags, kubeconfig=None, output="json"):
    """With no objects, of the cluster."""
    flags += ("--kubeconfig", kubeconfig or product.kube.kubeconfig, *(["-"] if objects else []))
    return product.run("check", "-o", output, *flags, stdin="\n".join(map(json.dumps, objects)))


def found(run, key="findings"):
    assert run.stdout, run.stderr
    return sorted((it["action"], it["rule"], it["object"]["name"]) for it in run.json()[key])


def owned(obj, owner):
    fields = {key: owner[key] for key in ("apiVersion", "kind")}
    reference = fields | {key: owner["metadata"][key] for key in ("name", "uid")}
    obj["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    return obj


def in_context(product, namespace):
    """A kubeconfig whose context has that namespace."""
    config = yaml.safe_load(product.kube.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    path = product.folder / "kubeconfig"
    path.write_text(json.dumps(config))
    return path


def reader(kube, groups):
    """A kubeconfig that may read all of these API groups, and nothing else."""
    rule = {"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}
    name = f"reader-of-{len(groups)}"
    subject = {"kind": "ServiceAccount", "name": name, "namespace": "default"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    kube.apply(ref("ClusterRole", name, rules=[rule])).check()
    kube.apply(ref("ClusterRoleBinding", name, subjects=[subject], roleRef=role)).check()
    return kube.kubeconfig_for(name, "default")


def test_links_lead_through_the_files_and_then_the_cluster(aws_tenant, aws_proxy, product):
    tenant = aws_tenant
    sound = check(product, [tenant.deployment()])
    assert (sound.returncode, found(sound)) == (0, []), sound.stderr
    assert {call.aws_scope[0] for call in aws_proxy.calls()} == {names.AWS_SECRET_KEY_ID}

    deployment, template = tenant.deployment(template="next"), tenant.template("next", ami=GONE)
    run = check(product, [deployment, template])
    assert run.returncode == 1
    assert pairs(run.findings("deny")) == {
        ("aws-ami-not-found", TEMPLATE_LINK),
        ("aws-ami-not-found", AMI_FIELD),
    }
    assert run.json()["findings"][0]["source"]["line"] == 2

    tenant.store(template)
    (finding,) = check(product, [deployment]).json()["findings"]
    name = {"kind": "AWSMachineTemplate", "namespace": tenant.namespace, "name": "next"}
    assert finding["source"] == {"object": name, "field": AMI_FIELD}


def test_a_file_keeps_what_controllers_wrote_into_the_stored_object(aws_tenant, product):
    tenant = aws_tenant
    stored = tenant.provider_cluster("built")
    written = json.loads(json.dumps(stored))
    del written["status"], written["spec"]["network"]
    tenant.store(written, tenant.cluster("built"))
    tenant.kube.patch(written, {"spec": {"network": stored["spec"]["network"]}}).check()
    tenant.kube.set_status(written, stored["status"])

    def in_zone(zone):
        return check(product, [written, tenant.deployment(cluster="built", failureDomain=zone)])

    assert found(in_zone(names.AWS_ZONES[0])) == []
    assert {action for action, _, _ in found(in_zone("us-east-1f"))} == {"deny"}


@pytest.mark.parametrize("capi_version", ["v1beta1"])
def test_an_update_is_blamed_for_what_it_brings_and_says_what_rolls(openstack_tenant, product):
    tenant = openstack_tenant
    tenant.store(tenant.deployment(replicas=2), tenant.node_pool(flavor="m1.lage"))
    template = tenant.template("next", flavor=tenant.flavor("m1.lage"))
    deployment = tenant.deployment(replicas=2, template="next")
    for manifest in (template, deployment):
        del manifest["metadata"]["namespace"]

    run = check(
        product,
        [deployment, template, tenant.node_pool(flavor="m1.lage")],
        *tenant.flags[2:],
        kubeconfig=in_context(product, tenant.namespace),
    )

    assert found(run) == [
        ("deny", "openstack-flavor-not-found", "next"),
        ("deny", "openstack-flavor-not-found", "workers"),
        ("warn", "openstack-flavor-not-found", "pool"),
    ]
    assert run.json()["changes"][0]["effects"] == ["2 Machines will be replaced"]


def test_what_has_no_credentials_yet_is_listed_and_is_no_failure(aws_tenant, aws_proxy, product):
    tenant = aws_tenant
    secret, identity = tenant.credentials()
    secret["metadata"]["name"] = identity["spec"]["secretRef"] = "in-the-files"
    for objects in ([tenant.node_pool()], [secret, identity, tenant.deployment()]):
        run = check(product, objects, "--strict")
        assert (run.returncode, run.json()["errors"]) == (3, []), run.stdout
    assert aws_proxy.calls() == []


def test_a_fault_of_the_cluster_is_told_once(aws_tenant, product):
    tenant, kube = aws_tenant, aws_tenant.kube
    deployment = tenant.deployment("broken", template="gone")
    tenant.store(tenant.template("gone", ami=GONE), deployment, tenant.deployment("sound"))
    tenant.store(tenant.control_plane(), tenant.template("unused", ami=GONE))
    revision = tenant.deployment("broken-1", template="gone", kind="MachineSet")
    tenant.store(owned(revision, kube.get(deployment)))
    machine = owned(tenant.machine("broken-1-a"), kube.get(revision))
    tenant.store(machine, tenant.provider_machine("broken-1-a", ami=GONE))

    run = check(product, [], "--namespace", tenant.namespace)

    assert (run.returncode, found(run)) == (1, [("deny", "aws-ami-not-found", "broken")])
    readiness = run.json()["readiness"]
    rows = {row["object"]["name"]: row for row in readiness["rows"]}
    assert set(rows) == {"broken", "sound", "demo-masters"}
    assert rows["broken"]["because"] == "aws-ami-not-found (AWSMachineTemplate gone)"
    assert readiness["setsCanScale"] == "no"
    assert readiness["masterCanBeReplaced"] in {"yes", "probably"}

    kube.patch(tenant.cluster(), {"spec": {"paused": True}}).check()
    paused = check(product, [], kubeconfig=in_context(product, tenant.namespace))
    assert (paused.returncode, found(paused)) == (0, [("warn", "aws-ami-not-found", "broken")])


def test_a_node_pool_hides_only_what_hypershift_wrote(aws_tenant, aws, product):
    kube = aws_tenant.kube
    namesake = AwsTenant(kube, aws, namespace=f"{aws_tenant.namespace}-hosted")
    aws_tenant.store(aws_tenant.node_pool())
    namesake.store(*namesake.surroundings(), namesake.template("gone", ami=GONE))
    namesake.store(namesake.deployment(template="gone"))
    flags = (*aws_tenant.flags, "--tenant-namespace", namesake.namespace)

    assert found(check(product, [], *flags)) == [("deny", "aws-ami-not-found", "workers")]
    hosted = {"spec": {"controlPlaneRef": {"kind": "HostedControlPlane"}}}
    kube.patch(namesake.cluster(), hosted).check()
    assert found(check(product, [], *flags)) == []


def test_other_namespaces_are_said_to_be_not_examined(aws_tenant, product):
    tenant = aws_tenant
    run = check(product, [], "--strict", output="text")
    assert run.returncode == 3, run.stderr
    assert "Not examined: Cluster API and HyperShift in " in run.stdout

    blind = reader(tenant.kube, [""])
    run = check(product, [], *tenant.flags, kubeconfig=blind)
    assert run.returncode == 2
    assert f"machinedeployments.cluster.x-k8s.io in {tenant.namespace}" in run.stderr


def test_on_openshift_no_right_to_these_kinds_is_needed(aws_cluster, aws, product):
    cluster_api.install(aws_cluster)
    tenant = AwsTenant(aws_cluster, aws)
    tenant.store(*tenant.surroundings(), tenant.template("gone", ami=GONE))
    tenant.store(tenant.deployment(template="gone"), machine_set("aws"))
    groups = ["", "machineguard.io"]
    groups += [f"{it}.openshift.io" for it in ("machine", "config", "autoscaling")]
    kubeconfig = reader(aws_cluster, groups)

    for flags in ([], ["--namespace", f"{names.NAMESPACE},{tenant.namespace}"]):
        run = check(product, [], "--strict", *flags, kubeconfig=kubeconfig)
        assert run.returncode == 0, run.stdout + run.stderr
    assert "machinedeployments" in run.json()["notExamined"][0]

    both = check(product, [], *tenant.flags)
    assert found(both) == [("deny", "aws-ami-not-found", "workers")]
    assert len(both.json()["readiness"]["rows"]) == 2


def test_each_overlay_links_to_its_own_copy_of_a_base(product):
    find_tool("kubectl")
    version = "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2\n"
    template = f"{version}kind: AWSMachineTemplate\nmetadata: {{name: worker}}\n"
    link = "{apiGroup: infrastructure.cluster.x-k8s.io, kind: %s, name: %s}"
    core = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: %s\nmetadata: {name: demo}\nspec:\n"
    files = {
        "base/kustomization.yaml": "resources: [template.yaml, set.yaml]",
        "base/template.yaml": template
        + "spec: {template: {spec: {ami: {id: ami-0a1b2c3d4e5f60718}, instanceType: m5.large, "
        + "iamInstanceProfile: demo-x7k2p-worker-profile}}}",
        "base/set.yaml": core % "MachineDeployment"
        + "  clusterName: demo\n  template:\n    spec:\n      infrastructureRef: "
        + link % ("AWSMachineTemplate", "worker"),
        "cluster.yaml": core % "Cluster"
        + f"  infrastructureRef: {link % ('AWSCluster', 'demo')}\n---\n{version}"
        + "kind: AWSCluster\nmetadata: {name: demo}\nspec: {region: us-east-1, sshKeyName: ops}",
        "dev/kustomization.yaml": "resources: [../base]",
        "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: size.yaml}]",
        "prod/size.yaml": f"{template}spec:\n  template:\n    spec:\n      instanceType: m5.lage\n",
    }
    for name, text in files.items():
        (product.home / name).parent.mkdir(parents=True, exist_ok=True)
        (product.home / name).write_text(text)

    inventory = REPOSITORY / "examples/inventory.yaml"
    run = product.run("check", "-o", "json", "--inventory", inventory, ".")

    findings = run.json()["findings"]
    assert {it["renderedFrom"] for it in findings} == {"./prod/kustomization.yaml"}
    (source,) = (it["source"] for it in findings if "source" in it)
    assert (source["file"], source["line"]) == ("./prod/size.yaml", 7)
