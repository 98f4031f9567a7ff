"""`snapshot`, `impact`, `images` and `capacity` on the objects of Cluster API and HyperShift."""

import json

import pytest
import yaml

from bed import manifests, names, reconciling
from bed.aws import amis, quotas
from bed.aws.replies import ec2_reply
from bed.kube import cluster_api, optional, rights
from bed.kube.client import ref
from bed.manifests import DROP
from bed.manual import Page
from bed.openstack.front import Front
from bed.support import unique, wait_for
from bed.tenant import PAUSED, TEMPLATE_LINK, AwsTenant, OpenStackTenant

ACCOUNT, OTHER_ACCOUNT = "123456789012", "210987654321"
BOUND = "cluster.x-k8s.io/cluster-api-autoscaler-node-group"
# It matches two AMIs.
LOOK_UP = {"ami": DROP, "imageLookupOrg": ACCOUNT, "imageLookupFormat": "rhcos-4.1?-x86_64"}
CANNOT_SCALE = "it cannot scale up or replace a Machine"


@pytest.fixture
def ask(product):
    def ask(tenants, *words, output=("-o", "json")):
        flags = [flag for tenant in tenants for flag in tenant.flags]
        return product.run(*words, "--kubeconfig", product.kube.kubeconfig, *flags, *output)

    return ask


@pytest.fixture
def neighbour(management, openstack):
    """A tenant in another project, whose Secret has the same name."""
    project = openstack.neighbour()
    with Front(project) as front:
        tenant = OpenStackTenant(management, project, front)
        tenant.store(*tenant.surroundings())
        yield tenant


def image(name):
    return {"filter": {"name": name}}


def owned(obj, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": owner["metadata"]["name"], "uid": unique("uid"), "controller": True}
    obj["metadata"]["ownerReferences"] = [reference]
    return obj


def annotated(obj, annotations):
    obj["metadata"]["annotations"] = annotations
    return obj


def in_role(management, aws, account):
    """A tenant that assumes a role, from a Secret that every such tenant shares."""
    tenant = AwsTenant(management, aws)
    everyone = {"allowedNamespaces": {}}
    keys = {"AccessKeyID": names.AWS_SECRET_KEY_ID, "SecretAccessKey": "not-a-real-key"}
    role = {
        "roleARN": f"arn:aws:iam::{account}:role/{tenant.namespace}",
        "externalID": "not-to-be-recorded",
        "sourceIdentityRef": {"kind": "AWSClusterStaticIdentity", "name": "base"},
    }
    identity = {"kind": "AWSClusterRoleIdentity", "name": tenant.namespace}
    tenant.store(
        manifests.secret("base", keys, "capa-system"),
        tenant.manifest("AWSClusterStaticIdentity", "base", everyone | {"secretRef": "base"}),
        tenant.manifest("AWSClusterRoleIdentity", tenant.namespace, everyone | role),
        tenant.provider_cluster(identityRef=identity),
        tenant.cluster(),
        tenant.template(),
    )
    return tenant


def write(product, name, *objects):
    path = product.folder / name
    path.write_text(yaml.safe_dump_all(objects))
    return path


def effects(run):
    found = run.json()["dependents"]
    return {(it["object"]["kind"], it["object"]["name"]): it["effect"] for it in found}


def denials(run):
    found = (it for it in run.json()["findings"] if it["action"] == "deny")
    return {(it["object"]["namespace"], it["object"]["name"], it["rule"]) for it in found}


def usage(run):
    return {it["name"]: it["usage"] for it in run.json()["images"]}


def test_each_kind_of_dependent_has_its_field_and_effect(openstack_tenant, ask):
    tenant, lab = openstack_tenant, {"image": image("rhcos-lab")}
    deployment = tenant.deployment(template="lab")
    a_class = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "ClusterClass"}
    launched = {"providerID": "openstack:///0a0a0a0a-0000-4000-8000-000000000001"}
    tenant.store(
        tenant.template("lab", **lab),
        tenant.template("spare", **lab),
        owned(tenant.template("of-class", **lab), a_class | {"metadata": {"name": "class"}}),
        deployment,
        owned(tenant.deployment("old", template="lab", replicas=0, kind="MachineSet"), deployment),
        annotated(tenant.deployment("resting", template="lab"), {PAUSED: ""}),
        tenant.deployment("unrelated"),
        tenant.control_plane(template="lab"),
        tenant.machine("running", **launched),
        tenant.provider_machine("running", **lab, **launched),
        tenant.node_pool(imageName="rhcos-lab"),
    )

    run = ask([tenant], "impact", "image", "rhcos-lab")
    assert run.returncode == 1, run.stdout + run.stderr
    assert effects(run) == {
        ("MachineDeployment", "workers"): CANNOT_SCALE,
        ("NodePool", "pool"): CANNOT_SCALE,
        ("MachineSet", "old"): "its MachineDeployment cannot roll back to this revision",
        ("MachineDeployment", "resting"): (
            "it is paused, and cannot launch a Machine once it is resumed"
        ),
        ("KubeadmControlPlane", "demo-masters"): "it cannot replace a control-plane Machine",
        ("Machine", "running"): "it runs on, and is never launched again",
        ("OpenStackMachineTemplate", "spare"): "nothing launches from it now, and nothing could",
        ("OpenStackMachineTemplate", "of-class"): (
            "a Cluster of its ClusterClass cannot launch, unless a patch replaces this value"
        ),
    }
    by_name = {it["object"]["name"]: it for it in run.json()["dependents"]}
    assert by_name["workers"]["field"] == TEMPLATE_LINK
    assert by_name["workers"]["source"] == {
        "object": {
            "kind": "OpenStackMachineTemplate",
            "namespace": tenant.namespace,
            "name": "lab",
        },
        "field": "spec.template.spec.image.filter.name",
    }
    assert by_name["pool"]["field"] == "spec.platform.openstack.imageName"
    assert "source" not in by_name["pool"]
    families = {name for name, it in by_name.items() if it["object"].get("family") == "ClusterAPI"}
    assert families == {"old", "running"}

    tenant.project.upload_image("spare")
    listing = ask([tenant], "images")
    assert listing.returncode == 0, listing.stdout + listing.stderr
    assert usage(listing) == {"rhcos-lab": "in-use", "rhcos-4.5": "in-use", "spare": "unused"}
    assert ask([tenant], "impact", "image", "spare").returncode == 0


def test_what_is_inherited_or_looked_up_on_aws(aws_tenant, aws, ask, product):
    tenant = aws_tenant
    objects = [tenant.template("newest", **LOOK_UP), tenant.deployment(template="newest")]
    tenant.store(*objects, tenant.node_pool(ami=DROP))

    words = ("impact", "key-pair", names.AWS_KEY_PAIR)
    page = Page("docs/how-to/check-before-deleting.md")
    page.assert_shows("machineguard impact key-pair", ask([tenant], *words, output=()).stdout)
    run = ask([tenant], "impact", "subnet", aws.subnets[names.AWS_ZONES[0]])
    assert set(effects(run)) == {("MachineDeployment", "workers"), ("NodePool", "pool")}
    for ami, effect in ((amis.X86_64_NEWER, "from an older AMI"), (amis.X86_64, "a newer AMI")):
        run = ask([tenant], "impact", "ami", ami)
        assert run.returncode == 1, run.stdout
        assert effect in effects(run)["MachineDeployment", "workers"]
    # The pool boots its release's AMI, which may be any but the account's own.
    assert ask([tenant], "impact", "ami", amis.ARM64).returncode == 0
    (unknown,) = ask([tenant], "impact", "ami", amis.MISSING).json()["undetermined"]
    assert (unknown["object"]["name"], unknown["field"]) == ("pool", "spec.platform.aws.ami")

    cluster = write(product, "cluster.yaml", *tenant.surroundings()[1:4])
    path = write(product, "workers.yaml", *objects)
    found, template = product.run(*words, "--offline", "-o", "json", path, cluster).json()[
        "dependents"
    ]
    assert template["effect"] == "what uses it cannot scale up or replace a Machine"
    source = found["source"]
    assert (found["file"], source["file"]) == (str(path), str(cluster))
    assert "sshKeyName" in cluster.read_text().splitlines()[source["line"] - 1]


def test_what_was_not_examined_may_use_any_image(openstack_tenant, management, ask):
    tenant = openstack_tenant
    tenant.store(tenant.deployment())
    tenant.project.upload_image("spare")

    def gap():
        run, listing = ask([tenant], "impact", "image", "spare"), ask([tenant], "images")
        assert (run.returncode, listing.returncode, usage(listing)["spare"]) == (2, 2, "unknown")
        (gap,) = [*run.json()["unsearched"], *(it["reason"] for it in run.json()["undetermined"])]
        return gap

    other = OpenStackTenant(management, tenant.project, tenant.front)
    by_orc = tenant.template("orc", image={"imageRef": {"name": "rhcos"}})
    optional.install(management, "MachinePool")
    for obj, words in (
        (tenant.deployment("lost", template="gone"), '"gone" was not found'),
        (by_orc, "Resource Controller"),
        (other.deployment(), f"in {other.namespace}: not a --tenant-namespace"),
        (optional.manifest("MachinePool", "asg", tenant.namespace), "does not read this kind"),
    ):
        tenant.store(obj)
        assert words in gap()
        management.delete(obj).check()
    assert ask([tenant], "impact", "image", "spare").returncode == 0


def test_a_tenants_images_are_protected_only_on_request(openstack_tenant, ask):
    tenant = openstack_tenant
    deployment = tenant.deployment()
    tenant.store(deployment)

    def change(*flags):
        run = ask([tenant], "images", "--infra-id", "hub", "--execute", "--yes", *flags)
        (found,) = tenant.project.images("rhcos-4.5")
        return run, (found["protected"], found["tags"])

    run, state = change("--protect")
    assert (run.returncode, state) == (0, (False, []))
    assert "--in-tenant-accounts" in run.json()["images"][0]["remedy"]
    held = (True, ["machineguard-protected-for-cluster:hub"])
    assert change("--protect", "--in-tenant-accounts")[1] == held

    # Its template is now one that cannot be read.
    tenant.store(tenant.deployment(template="gone"), tenant.node_pool(imageName="rhcos-lab"))
    tenant.kube.delete(tenant.template()).check()
    run, state = change("--protect", "--in-tenant-accounts")
    assert (run.returncode, state) == (2, held)
    assert change("--unprotect", "--in-tenant-accounts")[1] == (False, [])


def test_the_reconciler_protects_only_in_the_clusters_own_account(
    openstack_cluster, openstack, openstack_front, kube, product
):
    cluster_api.install(kube)
    kube.create(manifests.machine_set("openstack", "workers", image="rhcos-lab")).check()
    other = openstack.neighbour()
    with Front(other) as front:
        tenants = [
            OpenStackTenant(kube, openstack, openstack_front),
            OpenStackTenant(kube, other, front),
        ]
        for tenant in tenants:
            tenant.store(*tenant.surroundings(), tenant.deployment())
        flags = [flag for tenant in tenants for flag in tenant.flags]
        run = reconciling.once(product, kube, "--protect-images", *flags)
        assert run.returncode == 0, run.stdout + run.stderr
        assert {call.method for call in front.calls(service="glance")} == {"GET"}
    assert [it.images("rhcos-4.5")[0]["protected"] for it in (openstack, other)] == [True, False]


def test_a_snapshot_keeps_projects_apart(openstack_tenant, neighbour, ask, product):
    tenants = [openstack_tenant, neighbour]
    ours = openstack_tenant.project.upload_image("ours", tags=["golden"])
    for tenant in tenants:
        for name, wanted in (("id", {"id": ours["id"]}), ("tag", {"filter": {"tags": ["golden"]}})):
            tenant.store(
                tenant.template(name, image=wanted), tenant.deployment(name, template=name)
            )

    path = product.folder / "inventory.yaml"
    taken = ask(tenants, "snapshot", "--strict", output=("-o", path))
    assert taken.returncode == 0, taken.stderr
    assert "password" not in path.read_text()
    live = denials(ask(tenants, "check"))
    assert live == {(neighbour.namespace, it, "openstack-image-not-found") for it in ("id", "tag")}
    assert denials(ask(tenants, "check", "--inventory", path)) == live


def test_a_snapshot_keeps_roles_apart(management, aws, aws_proxy, ask, product):
    tenants = [in_role(management, aws, account) for account in (ACCOUNT, OTHER_ACCOUNT)]
    refused = AwsTenant(management, aws)
    closed = refused.provider_cluster(
        identityRef={"kind": "AWSClusterStaticIdentity", "name": "no"}
    )
    refused.store(closed, refused.cluster(), refused.template(), refused.deployment())
    refused.store(refused.manifest("AWSClusterStaticIdentity", "no", {"secretRef": "base"}))
    for tenant in tenants:
        tenant.store(
            tenant.template("found", **LOOK_UP),
            tenant.template("lost", **LOOK_UP | {"imageLookupFormat": "none-*"}),
            *(tenant.deployment(name, template=name) for name in ("found", "lost")),
        )

    # A real account sees too many AMIs to list.
    def endless(request, _):
        items = "".join(f"<item><imageId>ami-{it:017x}</imageId></item>" for it in range(10_001))
        return ec2_reply(request, imagesSet=items, nextToken="more")

    def is_for_all(request):
        return not any(
            key.startswith(("Owner", "Exec", "Filter", "Image")) for key in request.params
        )

    aws_proxy.inject(endless, is_for_all, times=1, action="DescribeImages")
    path = product.folder / "inventory.json"
    taken = ask([*tenants, refused], "snapshot", output=("-o", path))
    assert taken.returncode == 0, taken.stderr
    assert f'does not allow namespace "{refused.namespace}"' in taken.stderr
    assert not any(it in path.read_text() for it in ("not-to-be-recorded", "not-a-real-key"))
    regions = json.loads(path.read_text())["aws"]
    assert [it["role"].split(":")[4] for it in regions] == [ACCOUNT, OTHER_ACCOUNT]
    assert regions[0]["wholeOwners"] == [ACCOUNT]

    live = denials(ask(tenants, "check"))
    assert {it[1:] for it in live if it[0] == tenants[0].namespace} == {
        ("lost", "aws-ami-not-found")
    }
    assert (tenants[1].namespace, "found", "aws-subnet-not-found") in live
    assert denials(ask(tenants, "check", "--inventory", path)) == live


def test_capacity_counts_each_machine_once_and_by_project(
    openstack_tenant, neighbour, management, ask
):
    tenant = openstack_tenant
    same = OpenStackTenant(management, tenant.project, tenant.front)
    deployment = tenant.deployment(replicas=2) | {"status": {"replicas": 2}}
    annotated(deployment, {f"{BOUND}-min-size": "1", f"{BOUND}-max-size": "3"})
    current = owned(tenant.deployment("current", replicas=2, kind="MachineSet"), deployment)
    pool = same.node_pool()
    pool["spec"] |= {"autoScaling": {"min": 1, "max": 2}}
    del pool["spec"]["replicas"]
    generated = OpenStackTenant(
        management, tenant.project, tenant.front, namespace=f"{same.namespace}-hosted"
    )
    of_pool = {"hypershift.openshift.io/nodePool": f"{same.namespace}/pool"}
    waiting = [owned(tenant.machine("waiting"), current), tenant.provider_machine("waiting")]
    tenant.store(deployment, current, *waiting, *same.surroundings(), pool)
    tenant.store(annotated(generated.deployment(), of_pool), neighbour.deployment(replicas=4))
    tenants = [tenant, same, generated, neighbour]
    neighbour.project.set_quota("nova", instances=4)

    for instances, status in ((4, 0), (3, 1)):
        tenant.project.set_quota("nova", instances=instances)
        run = ask(tenants, "capacity", "--strict")
        assert run.returncode == status, run.stdout + run.stderr
    rows = {it["object"]["namespace"]: (it["existing"], it["target"]) for it in run.json()["sets"]}
    assert rows == {tenant.namespace: (1, 3), same.namespace: (0, 2), neighbour.namespace: (0, 4)}
    limits = [it for it in run.json()["limits"] if it["name"] == "instances"]
    assert sorted((it["wanted"], it["limit"]) for it in limits) == [(4, 3), (4, 4)]
    found = ask([tenant, same, neighbour], "check").json()["findings"]
    assert {it["field"] for it in found if it["rule"] == "openstack-quota-exceeded"} == {
        f"metadata.annotations[{BOUND}-max-size]",
        "spec.autoScaling.max",
    }


def test_capacity_keeps_accounts_of_one_region_apart(management, aws, aws_proxy, ask):
    first, second, apart = (
        in_role(management, aws, it) for it in (ACCOUNT, ACCOUNT, OTHER_ACCOUNT)
    )
    aws_proxy.inject(quotas.applied({quotas.ON_DEMAND_STANDARD: 16}), action="GetServiceQuota")
    domains = [{"name": zone, "controlPlane": True} for zone in names.AWS_ZONES[:2]]
    cluster = first.cluster()
    cluster["status"]["failureDomains"] = domains
    first.store(cluster, first.control_plane(), second.deployment(), apart.deployment(replicas=2))

    tenants = [first, second, apart]
    answer = ask(tenants, "capacity").json()
    cores = [it for it in answer["limits"] if it["name"].startswith("cores")]
    assert {it["place"]: (it["wanted"], it["masterNeeds"]) for it in cores} == {
        f"account {ACCOUNT}, region {names.AWS_REGION}": (16, 4),
        f"account {OTHER_ACCOUNT}, region {names.AWS_REGION}": (8, 0),
    }
    masters = [it for it in answer["sets"] if it["object"]["kind"] == "KubeadmControlPlane"]
    assert [it["target"] for it in masters] == [2, 1]
    assert [it["zone"] for it in masters] == [it["name"] for it in domains]
    assert answer["clusters"][0]["master"]["atTargets"] == "no"
    lost = ask(tenants, "capacity", "--lose-zone", names.AWS_ZONES[0], output=())
    assert f"{first.namespace}/demo-masters would lose its quorum" in lost.stdout


def test_one_entry_serves_files_of_any_identity(aws_tenant, product):
    tenant = aws_tenant
    objects = [*tenant.surroundings()[1:], tenant.deployment(replicas=2), tenant.node_pool()]
    path = write(product, "cluster.yaml", *objects)
    region = {
        "region": names.AWS_REGION,
        "images": [{"id": it, "name": it} for it in (amis.X86_64, amis.ARM64)],
        "instanceTypes": [{"name": "m6i.xlarge", "vcpus": 4, "architectures": ["x86_64"]}],
        "vcpuQuotas": {"on-demand-standard": {"used": 0, "limit": 8}},
    }
    flags = ("-o", "json", "--inventory", write(product, "cloud", {"version": 1, "aws": [region]}))

    listing = product.run("images", *flags, "--manifests", path)
    assert usage(listing) == {amis.X86_64: "in-use", amis.ARM64: "unreferenced"}, listing.stdout
    run = product.run("capacity", *flags, path)
    (cores,) = (it for it in run.json()["limits"] if it["name"].startswith("cores"))
    assert (run.returncode, cores["wanted"]) == (1, 12), run.stdout


def machine_api_reader(kube):
    """A kubeconfig with no right to the kinds of Cluster API and HyperShift."""
    account = unique("operator")
    groups = ["", "machineguard.io"]
    groups += [f"{it}.openshift.io" for it in ("machine", "config", "autoscaling")]
    rule = {"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": account}
    subject = {"kind": "ServiceAccount", "name": account, "namespace": "default"}
    kube.create(ref("ClusterRole", account, rules=[rule])).check()
    kube.create(ref("ClusterRoleBinding", account, roleRef=role, subjects=[subject])).check()
    action = {"verb": "list", "resource": "secrets"}
    wait_for(
        "the role", lambda: rights.may(kube, f"system:serviceaccount:default:{account}", action)
    )
    return kube.kubeconfig_for(account, "default")


def test_only_impact_needs_a_right_to_the_mirrors_and_they_count_once(
    openstack_cluster, openstack, openstack_front, kube, product
):
    cluster_api.install(kube)
    kube.create(manifests.machine_set("openstack", "workers", image="rhcos-4.5")).check()
    mirrors = OpenStackTenant(kube, openstack, openstack_front, namespace="openshift-cluster-api")
    mirror = annotated(mirrors.deployment(kind="MachineSet"), {PAUSED: ""})
    mirrors.store(*mirrors.credentials(), mirrors.provider_cluster(), mirrors.cluster())
    mirrors.store(mirrors.template(), mirror)

    for status, *flags in (
        (2, "--kubeconfig", machine_api_reader(kube)),
        (1, "--kubeconfig", kube.kubeconfig),
        (1, "--kubeconfig", kube.kubeconfig, *mirrors.flags),
    ):
        used = product.run("impact", "image", "rhcos-4.5", "-o", "json", *flags)
        assert (used.returncode, len(used.json()["dependents"])) == (status, 1), used.stdout
        room = product.run("capacity", "--strict", "-o", "json", *flags)
        assert (room.returncode, len(room.json()["sets"])) == (0, 1), room.stdout
        assert product.run("snapshot", "--strict", *flags).returncode == 0


def test_no_image_is_unused_while_tenants_objects_cannot_be_listed(
    openstack_cluster, openstack, openstack_front, kube, product
):
    cluster_api.install(kube)
    kube.create(manifests.machine_set("openstack", "workers", image="rhcos-lab")).check()
    tenant = OpenStackTenant(kube, openstack, openstack_front)
    tenant.store(*tenant.surroundings(), tenant.deployment(replicas=0))
    flags = ("-o", "json", "--kubeconfig", machine_api_reader(kube))

    run = product.run("impact", "image", "rhcos-4.5", *flags)
    assert run.returncode == 2, run.stdout
    assert "not permitted" in run.json()["unsearched"][0]
    run = product.run("images", *flags)
    assert (run.returncode, usage(run)["rhcos-4.5"]) == (2, "unknown"), run.stdout

    # The chart lets the reconciler see a family that it does not guard.
    run = reconciling.once(product, kube, "--protect-images")
    assert f"{tenant.namespace}: not a --tenant-namespace" in run.stderr


def test_a_kind_that_is_not_served_needs_no_right(openstack_cluster, kube, product):
    kube.create(manifests.machine_set("openstack", "workers", image="rhcos-lab")).check()
    # OpenShift has this kind everywhere.
    group, plural = cluster_api.INFRASTRUCTURE, "metal3remediations"
    version = {"name": "v1beta1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object"}}
    spec = {"group": group, "scope": "Namespaced", "versions": [version]}
    spec["names"] = {"kind": "Metal3Remediation", "plural": plural}
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    kube.create(definition | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}).check()

    def served():
        groups = kube.request("GET", "/apis").check()["groups"]
        versions = {it["groupVersion"] for group in groups for it in group["versions"]}
        return {it for it in versions if cluster_api.CORE in it or cluster_api.HYPERSHIFT in it}

    wait_for("only that kind's group", lambda: served() == {f"{group}/v1beta1"})

    run = product.run("impact", "image", "rhcos-4.5", "--kubeconfig", machine_api_reader(kube))
    assert run.returncode == 0, run.stdout
