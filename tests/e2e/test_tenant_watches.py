"""The server's view of its tenants, while kinds, rights or news are missing."""

import pytest

from bed import manifests
from bed.kube import cluster_api, rights
from bed.kube.client import collection_path, plural, ref
from bed.kube.cluster_api import KINDS, NEW, OLD
from bed.support import unique, wait_for
from bed.tenant import CAPA_NAMESPACE, CLUSTER, TEMPLATE_LINK, AwsTenant
from bed.verdict import ANY, assert_admitted, assert_denied, pairs

GONE = {"ami": {"id": "ami-0fffffffffffffff0"}}
WRONG_AMI = [("aws-ami-not-found", TEMPLATE_LINK)]
CONTROLLER = "system:kube-controller-manager"
READ = ("get", "list", "watch")
FAILING = "machineguard_watch_failing"


def account(kube, verbs_by_namespace):
    """Flags for a server that may read the tenants' kinds only so, and may list no Secret."""
    name = unique("narrow")
    groups = sorted({definition.group for definition in KINDS.values()})

    def grant(namespace, *rules):
        kind = "Role" if namespace else "ClusterRole"
        keys = ("apiGroups", "resources", "verbs")
        rules = [dict(zip(keys, map(list, rule), strict=True)) for rule in rules]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": rights.HOME}]
        kube.create(ref(kind, name, namespace, rules=rules)).check()
        kube.create(ref(f"{kind}Binding", name, namespace, roleRef=role, subjects=subjects)).check()
        action = {"verb": "get", "resource": rules[0]["resources"][0], "namespace": namespace}
        user = f"system:serviceaccount:{rights.HOME}:{name}"
        wait_for("the rights", lambda: rights.may(kube, user, action))

    identities = [plural(kind) for kind, it in KINDS.items() if it.scope == "Cluster"]
    secrets = ([""], ["secrets"], ["get", "watch"])
    grant(
        "",
        ([""], ["namespaces"], READ),
        (["machineguard.io"], ["machinepolicies"], READ),
        (groups, identities, READ),
    )
    grant(CAPA_NAMESPACE, secrets)
    for namespace, verbs in verbs_by_namespace.items():
        grant(namespace, secrets, (groups, ["*"], verbs))
    return "--kubeconfig", kube.kubeconfig_for(name, rights.HOME)


def lacks_cluster(server, tenant, name):
    """By a controller's write, for which nothing is read but the watches."""
    result = server.validate(tenant.deployment(cluster=name), user=CONTROLLER)
    return ("link-not-found", "spec.clusterName") in pairs(result.warnings)


def watches_cluster(server, tenant, name):
    return lacks_cluster(server, tenant, "none") and not lacks_cluster(server, tenant, name)


def wait_for_watches(server, **labels):
    """The gauge is 1 until a watch begins, and a server answers before each one has."""
    wait_for("every watch", lambda: server.metric(FAILING, **labels) == 0)


def complaints(server):
    return [record for record in server.records() if record["level"] in ("WARN", "ERROR")]


@pytest.fixture
def tenant(aws_tenant):
    aws_tenant.store(aws_tenant.template("stale", **GONE))
    return aws_tenant


def test_plain_kubernetes_needs_no_right_to_openshift(tenant, management, product):
    server = product.serve(*tenant.flags, *account(management, {tenant.namespace: READ}))

    assert_admitted(management.create(tenant.deployment()))
    assert_denied(management.create(tenant.deployment("b", template="stale")), WRONG_AMI, ANY)
    wait_for_watches(server)
    assert complaints(server) == []
    labels = {"kind": "MachineDeployment", "family": "ClusterAPI", "verdict": "denied"}
    assert server.metric("machineguard_reviews_total", **labels) >= 1


@pytest.mark.parametrize("capi_version", [None])
def test_kinds_may_come_change_their_version_and_go(management, aws, aws_proxy, product):
    tenant = AwsTenant(management, aws, OLD)
    server = product.serve(*tenant.flags, "--kubeconfig", management.kubeconfig, register=False)
    assert lacks_cluster(server, tenant, CLUSTER)
    wait_for_watches(server)
    assert complaints(server) == []

    kinds = ("Cluster", "AWSCluster", "AWSMachineTemplate", "AWSClusterStaticIdentity")
    cluster_api.install(management, *kinds, version=OLD)
    cluster = tenant.cluster()
    tenant.store(*tenant.credentials(), tenant.provider_cluster(), cluster, tenant.template())
    wait_for("the new kinds", lambda: watches_cluster(server, tenant, CLUSTER))
    assert_admitted(server.validate(tenant.deployment()))

    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    crd["metadata"] = {"name": "clusters.cluster.x-k8s.io"}
    versions = [
        it | {"served": it["name"] == NEW, "storage": it["name"] == NEW}
        for it in management.get(crd)["spec"]["versions"]
    ]
    management.delete(cluster).check()
    management.patch(crd, {"spec": {"versions": versions}}).check()
    tenant.version = NEW
    path = collection_path(tenant.cluster())
    wait_for("the new version", lambda: management.request("GET", path).code == 200)
    tenant.store(tenant.provider_cluster("newer"), newer := tenant.cluster("newer"))
    wait_for("the new version's watch", lambda: watches_cluster(server, tenant, "newer"))

    management.delete(newer).check()
    wait_for("the deletion", lambda: lacks_cluster(server, tenant, "newer"))
    management.delete(crd).check()
    gone = {"what": "clusters.cluster.x-k8s.io", "message": "the cluster no longer has this kind"}
    wait_for("the kind to go", lambda: any(gone.items() <= it.items() for it in server.records()))
    wait_for_watches(server)


def test_a_forbidden_namespace_troubles_no_other(tenant, management, aws, product):
    closed = AwsTenant(management, aws)
    closed.store(*closed.surroundings(), closed.template("stale", **GONE))
    flags = (*tenant.flags, *closed.flags, *account(management, {tenant.namespace: READ}))
    server = product.serve(*flags)

    assert_admitted(management.create(tenant.deployment()))
    unread = management.create(closed.deployment(template="stale"))
    assert_admitted(unread, ANY)
    assert "not permitted to list awsmachinetemplates" in "".join(unread.raw_warnings)
    assert server.metric(FAILING, watched_namespace=closed.namespace) > 0
    wait_for_watches(server, watched_namespace=tenant.namespace)


def test_a_failing_tenant_watch_is_not_told_to_the_machine_api(aws_cluster, aws_proxy, product):
    cluster_api.install(aws_cluster, "NodePool")
    kubeconfig = rights.grant(aws_cluster, "webhook")
    server = product.serve("--tenant-namespace", "*", "--kubeconfig", kubeconfig, register=False)

    assert server.metric(FAILING, resource="nodepools.hypershift.openshift.io") == 1
    assert_admitted(server.validate(manifests.machine_set("aws")))
    assert "family=" not in server.metrics()


def test_a_verdict_does_not_wait_for_a_watch(tenant, management, product):
    """Without the right to watch, the server hears of no change at all."""
    product.serve(*tenant.flags, *account(management, {tenant.namespace: ("get", "list")}))

    management.patch(tenant.cluster(), {"spec": {"paused": True}}).check()
    assert_admitted(management.create(tenant.deployment("moved", template="stale")), ANY)
    management.patch(tenant.cluster(), {"spec": {"paused": False}}).check()
    assert_denied(management.create(tenant.deployment(template="stale")), WRONG_AMI, ANY)

    tenant.store(tenant.provider_cluster("new"), tenant.cluster("new"))
    tenant.store(tenant.template("new", **GONE))
    late = tenant.deployment(template="new", cluster="new")
    assert_denied(management.create(late), WRONG_AMI, ANY)

    tenant.store(tenant.deployment("early", template="last"))
    at_ami = [("aws-ami-not-found", "spec.template.spec.ami.id")]
    assert_denied(management.create(tenant.template("last", **GONE)), at_ami, ANY)


def test_an_outdated_view_denies_nothing(tenant, management, product):
    server = product.serve(*tenant.flags, *account(management, {tenant.namespace: ("list",)}))
    stale = tenant.deployment(template="stale")

    admitted = wait_for("the view to age", lambda: (it := server.validate(stale)).allowed and it)
    assert "not permitted to watch" in "".join(admitted.raw_warnings)


def test_a_secret_is_followed_by_its_name(tenant, management, aws_proxy, product):
    secret, _ = tenant.credentials()
    management.delete(secret).check()
    server = product.serve(*tenant.flags, *account(management, {tenant.namespace: READ}))
    stale = tenant.deployment(template="stale")
    assert "aws-ami-not-found" not in str(server.validate(stale))

    tenant.store(secret)
    assert_denied(server.validate(stale), WRONG_AMI, ANY)

    def signs_with(key_id):
        server.validate(tenant.deployment())
        return any(key_id in str(request.headers) for request in aws_proxy.requests)

    tenant.store(*tenant.credentials("AKIAROTATED000000000"))
    wait_for("the new key", lambda: signs_with("AKIAROTATED000000000"))


def test_a_long_list_of_namespaces_has_one_watch_for_each_kind(tenant, management, aws, product):
    other = AwsTenant(management, aws)
    others = ",".join(f"cluster-api=team-{number}" for number in range(199))
    flags = (*tenant.flags, "--tenant-namespace", others)
    server = product.serve(*flags, "--kubeconfig", management.kubeconfig)

    assert server.metrics().count('watch_failing{resource="machinedeployments.') == 1
    assert_denied(management.create(tenant.deployment(template="stale")), WRONG_AMI, ANY)
    pool = tenant.node_pool()
    pool["metadata"]["namespace"] = "team-1"
    for result in (management.create(other.deployment()), server.validate(pool)):
        assert_admitted(result, [("fact-unknown", "spec")])
        assert "was not checked" in result.said("fact-unknown")
        assert "is not a --tenant-namespace" in result.said("fact-unknown")


def test_a_huge_object_is_unknown_and_not_absent(tenant, management, product):
    tags = {f"k{number}": "" for number in range(10_001)}
    tenant.store(tenant.template("huge", additionalTags=tags))
    server = product.serve(*tenant.flags)

    assert server.metric("machineguard_watch_omitted_objects") == 1
    result = server.validate(tenant.deployment(template="huge"))
    assert_admitted(result, ANY)
    assert "no room in memory" in "".join(result.raw_warnings)
    assert "was not found" not in "".join(result.raw_warnings)
    assert_denied(management.create(tenant.deployment(template="stale")), WRONG_AMI, ANY)


def test_a_scale_is_judged_as_an_edit_of_its_set(tenant, management, product, subtests):
    cap = {"name": "replicas", "expression": "replicas <= 3"}
    spec = {"match": {"families": ["ClusterAPI", "HyperShift"]}, "validations": [cap]}
    management.create(ref("MachinePolicy", "cap", spec=spec)).check()
    product.serve(*tenant.flags)

    sets = [tenant.deployment(), tenant.deployment(kind="MachineSet"), tenant.control_plane()]
    for obj in (*sets, tenant.node_pool()):
        with subtests.test(obj["kind"]):
            management.create(obj).check()
            denied = management.scale(obj, 5)
            assert [finding.rule for finding in denied.denials] == ["cap/replicas"]
            grown = management.as_user(CONTROLLER).scale(obj, 7)
            assert_admitted(grown, ANY)
            assert grown.said("cap/replicas")
            assert_admitted(management.scale(obj, 5), ANY)
            assert_admitted(management.delete(obj))


def test_the_demo_answers_for_these_kinds(product):
    link = {"kind": "AWSMachineTemplate", "name": "none"}
    deployment = {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineDeployment",
        "metadata": {"name": "a", "namespace": "team"},
        "spec": {"clusterName": "none", "template": {"spec": {"infrastructureRef": link}}},
    }
    server = product.serve("--demo")

    missing = [("link-not-found", TEMPLATE_LINK), ("link-not-found", "spec.clusterName")]
    assert_admitted(server.validate(deployment), missing)
    assert server.mutate(deployment).patch == []
