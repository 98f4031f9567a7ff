"""What the chart does with no values on OpenShift, whose operators are played by hand."""

import itertools
import json
from contextlib import closing

import pytest
import yaml

from bed.kube import operators, rights
from bed.kube.client import ref
from bed.kube.helm import CHART, FIRST_CHART, RELEASE, RELEASE_NAMESPACE, Helm, only
from bed.kube.kubelet import IMAGE_ROOTS, project
from bed.kube.openshift import make_live, set_infrastructure
from bed.kube.release import Release
from bed.kube.webhooks import KINDS
from bed.launcher import PATIENT_CLOUD_TIMEOUT, PATIENT_WEBHOOK_TIMEOUT
from bed.manifests import machine, machine_set, provider_spec, spec_patch
from bed.manual import Page
from bed.pki import Pki
from bed.proxy.recorder import Proxy
from bed.support import TESTS, wait_for

# Argo CD passes each served kind, and its group and version.
SERVED = (
    "security.openshift.io/v1/SecurityContextConstraints",
    "operator.openshift.io/v1/ServiceCA",
    "config.openshift.io/v1/Proxy",
    "monitoring.coreos.com/v1/PrometheusRule",
    "monitoring.openshift.io/v1/AlertingRule",
)
OPTIONAL = {"Secret", "ConfigMap", "ServiceMonitor", "PrometheusRule", "AlertingRule"}
MONITORING = {"ServiceMonitor", "PrometheusRule", "AlertingRule"}
PLATFORM_ALERTS = {"MachineguardFailingOpen", "MachineguardNoPodAvailable"}
FIRST_POLICIES = list(yaml.safe_load_all((TESTS / "first-policies.yaml").read_text()))
FIRST_VALUES = {
    "controllers": ["deployer"],
    "webhook.replicas": 3,
    "webhook.cloudTimeout": PATIENT_CLOUD_TIMEOUT,
    "webhook.timeoutSeconds": PATIENT_WEBHOOK_TIMEOUT,
    "reconciler.interval": "7m",
    "reconciler.replaceFailedWorkers.enabled": True,
}
UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}


def as_argo_cd(served=SERVED):
    apis = [api for kind in served for api in (kind, kind.rpartition("/")[0])]
    return ["--kube-version=1.34", "--include-crds", *(f"--api-versions={api}" for api in apis)]


@pytest.fixture(params=["helm3", "helm4"])
def tool(request):
    return request.param


@pytest.fixture
def helm(kube, tmp_path, tool):
    operators.install(kube)
    helm = Helm(tmp_path, kube.kubeconfig, tool)
    yield helm
    helm.uninstall()


def optional_kinds(objects):
    return OPTIONAL & {obj["kind"] for obj in objects}


def alerts(objects, kind):
    return {rule["alert"] for rule in only(objects, kind)["spec"]["groups"][0]["rules"]}


def mounted_secret(kube, helm):
    volumes = kube.get(only(helm.manifest(), "Deployment"))["spec"]["template"]["spec"]["volumes"]
    return volumes[0]["secret"]["secretName"].removeprefix(f"{RELEASE}-webhook-")


def ca_bundles(kube):
    hooks = (hook for kind in KINDS.values() for it in kube.items(kind) for hook in it["webhooks"])
    return [hook["clientConfig"].get("caBundle") for hook in hooks]


def trust_bundle(kube):
    return kube.get(ref("ConfigMap", f"{RELEASE}-trusted-ca", RELEASE_NAMESPACE)).get("data")


def test_two_renderings_are_the_same_bytes(tmp_path, tool):
    helm = Helm(tmp_path, tool=tool)
    values = {"policies": [{"metadata": {"name": "a"}, "spec": {}}]}
    first = helm.run("template", RELEASE, CHART, *as_argo_cd(), values=values)
    # After the first sync, the cluster serves our CRD too.
    later = as_argo_cd([*SERVED, "machineguard.io/v1alpha1/MachinePolicy"])
    assert helm.run("template", RELEASE, CHART, *later, values=values) == first


@pytest.mark.parametrize(
    ("served", "values", "kinds"),
    [
        pytest.param(SERVED, {}, {"ConfigMap", *MONITORING}, id="OpenShift"),
        pytest.param(SERVED[1:], {}, {"ConfigMap", *MONITORING}, id="its API server is down"),
        pytest.param(SERVED[:4], {}, OPTIONAL - {"Secret", "AlertingRule"}, id="before 4.14"),
        pytest.param(SERVED[:1], {}, set(), id="with neither injector nor monitoring"),
        pytest.param(SERVED[2:], {}, {"Secret"}, id="Kubernetes with some of its CRDs"),
        pytest.param(
            SERVED,
            {
                "certificates.mode": "selfSigned",
                "trustedCA.inject": False,
                "monitoring.serviceMonitor.enabled": False,
                "monitoring.prometheusRule.enabled": False,
            },
            {"Secret"},
            id="explicit values win",
        ),
        pytest.param(
            SERVED,
            {"monitoring.serviceMonitor.enabled": False},
            {"ConfigMap", "AlertingRule"},
            id="no alerts about metrics that nobody scrapes",
        ),
    ],
)
def test_the_defaults_follow_what_the_cluster_serves(tmp_path, served, values, kinds):
    assert optional_kinds(Helm(tmp_path).template(values, *as_argo_cd(served))) == kinds


def test_the_manuals_rendering_is_argo_cds(tmp_path):
    (script,) = (it for it in Page("docs/how-to/install.md").blocks("sh") if "--api-versions" in it)
    flags = [word for word in script.split() if word.startswith("--api-versions=")]
    helm = Helm(tmp_path)
    assert helm.template({}, "--kube-version=1.34", *flags) == helm.template({}, *as_argo_cd())


def test_each_alert_is_where_its_metric_can_be_seen(tmp_path):
    objects = Helm(tmp_path).template({}, *as_argo_cd())
    assert only(objects, "AlertingRule")["metadata"]["namespace"] == "openshift-monitoring"
    assert alerts(objects, "AlertingRule") == PLATFORM_ALERTS
    (platform,) = only(objects, "AlertingRule")["spec"]["groups"]
    deployment = only(objects, "Deployment")["metadata"]["name"]
    assert any(f'deployment="{deployment}"' in rule["expr"] for rule in platform["rules"])

    older = Helm(tmp_path).template({}, *as_argo_cd(SERVED[:4]))
    moved = alerts(older, "PrometheusRule") ^ alerts(objects, "PrometheusRule")
    assert moved == {"MachineguardFailingOpen"}


def test_the_network_policy_lets_any_prometheus_scrape_both_programs(tmp_path):
    objects = Helm(tmp_path).template({}, *as_argo_cd())
    monitor = only(objects, "ServiceMonitor")["spec"]
    scraped = {
        port["port"]
        for obj in objects
        if obj["kind"] == "Service"
        and monitor["selector"]["matchLabels"].items() <= obj["metadata"]["labels"].items()
        for port in obj["spec"]["ports"]
        if port["name"] == monitor["endpoints"][0]["port"]
    }
    ingress = only(objects, "NetworkPolicy")["spec"]["ingress"]
    open_to_all = {port["port"] for rule in ingress if "from" not in rule for port in rule["ports"]}
    assert len(scraped) == 2
    assert scraped <= open_to_all


def test_the_notes_name_what_is_left_to_do(kube, helm):
    notes = helm.install({})
    assert "enableUserWorkload: true" in notes
    assert all(alert in notes for alert in PLATFORM_ALERTS)
    assert "--set image.repository=" in notes

    settings = {"config.yaml": "enableUserWorkload: true\n"}
    name = "cluster-monitoring-config"
    kube.create(ref("ConfigMap", name, "openshift-monitoring", data=settings)).check()
    notes = helm.run("upgrade", RELEASE, CHART, values={"image.repository": "example.com/guard"})
    assert "helm test" in notes
    assert "enableUserWorkload" not in notes
    assert "image.repository" not in notes


def test_it_guards_before_and_after_the_trust_bundle_arrives(aws, aws_cluster, tmp_path, tool):
    kube = aws_cluster
    service_ca, public_ca, private_ca = (Pki(tmp_path / it) for it in ("service", "a", "b"))
    project(tmp_path / IMAGE_ROOTS, {"ca-certificates.crt": public_ca.ca.read_bytes()})

    def review():
        return kube.create(machine_set("aws", ami=UNKNOWN_AMI), dry_run=True)

    operators.install(kube)
    with (
        Proxy({"ec2": aws.url}, public_ca) as public,
        Proxy({"ec2": aws.url}, private_ca) as private,
        closing(Release(kube, tmp_path, {}, tool)) as release,
    ):
        set_infrastructure(kube, "AWS", service_endpoints=public.urls)
        release.deploy()
        assert optional_kinds(release.helm.manifest()) == {"ConfigMap", *MONITORING}
        operators.issue_certificates(kube, service_ca)
        release.start()
        wait_for("an answer under the image's roots", lambda: review().denials)

        set_infrastructure(kube, "AWS", service_endpoints=private.urls)
        release.roll_out()
        wait_for("a refused certificate", lambda: "peer certificate" in str(review().raw_warnings))

        operators.inject_trust_bundle(kube, private_ca.ca_pem)
        release.helm.upgrade({"webhook.timeoutSeconds": 10, "commonLabels": {"a": "b"}})
        assert ca_bundles(kube) == [service_ca.ca_base64] * 2
        assert trust_bundle(kube) == {"ca-bundle.crt": private_ca.ca_pem}
        release.roll_out()
        wait_for("an answer under the cluster's bundle", lambda: review().denials)


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client", "server"])
def test_a_sync_neither_sees_nor_undoes_what_the_operators_wrote(kube, kubectl, tmp_path, flags):
    operators.install(kube)
    kube.apply(ref("Namespace", RELEASE_NAMESPACE)).check()
    pki, file = Pki(tmp_path / "service"), tmp_path / "rendered.json"
    objects = Helm(tmp_path).template({}, "--skip-tests", *as_argo_cd())
    # The other tests' CRD stays as it is.
    objects = [obj for obj in objects if obj["kind"] != "CustomResourceDefinition"]
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    words = ["--namespace=", f"--filename={file}"]
    try:
        kubectl.run("apply", *words, *flags).check_returncode()
        operators.issue_certificates(kube, pki)
        operators.inject_trust_bundle(kube, pki.ca_pem)
        diff = kubectl.run("diff", *words, *flags)
        assert (diff.returncode, diff.stdout) == (0, "")
        kubectl.run("apply", *words, *flags).check_returncode()
        assert ca_bundles(kube) == [pki.ca_base64] * 2
        assert trust_bundle(kube) == {"ca-bundle.crt": pki.ca_pem}
    finally:
        kubectl.run("delete", *words, "--ignore-not-found")


def specs(policies):
    return {it["metadata"]["name"]: it["spec"] for it in policies}


def live_master(kube, *annotations):
    master = machine("aws", role="master")
    master["metadata"]["annotations"] = {f"machineguard.io/{it}": "true" for it in annotations}
    return make_live(kube, kube.create(master).check())


def granted(objects, component):
    """Each right of a component's roles, with its user."""
    account = f"{RELEASE}-{component}"
    user = f"system:serviceaccount:{RELEASE_NAMESPACE}:{account}"
    for role in (it for it in objects if "rules" in it and it["metadata"]["name"] == account):
        for rule in role["rules"]:
            names = rule.get("resourceNames", [""])
            for group, resource, verb, name in itertools.product(
                rule["apiGroups"], rule["resources"], rule["verbs"], names
            ):
                resource, _, subresource = resource.partition("/")
                action = {"group": group, "resource": resource, "subresource": subresource}
                namespace = role["metadata"].get("namespace", "")
                yield user, action | {"verb": verb, "name": name, "namespace": namespace}


@pytest.fixture
def first_release(aws_cluster, aws_proxy, tmp_path, tool):
    """Of 0.1.0, with its policies. No pod runs, since the bed has only today's programs."""
    kube = aws_cluster
    operators.install(kube)
    with closing(Release(kube, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url}, tool)) as release:
        release.helm.install(release.loopback_values() | FIRST_VALUES, chart=FIRST_CHART)
        for policy in FIRST_POLICIES:
            kube.create(policy).check()
        yield release
        print(release.logs())
        # The other tests need today's CRD.
        release.helm.upgrade(over_edits=True)


@pytest.mark.parametrize(
    ("tool", "flags", "added"),
    [
        ("helm3", [], {"ConfigMap", *MONITORING}),
        ("helm3", ["--reuse-values"], set()),
        ("helm4", ["--reuse-values"], set()),
        ("helm4", ["--reset-then-reuse-values"], {"ConfigMap", *MONITORING}),
    ],
    ids=["helm3-plain", "helm3-reuse", "helm4-reuse", "helm4-reset"],
)
def test_a_release_of_the_first_chart_is_upgraded_and_rolled_back(
    first_release, kube, kubectl, product, flags, added
):
    release, helm = first_release, first_release.helm
    first, bundles, certificate = helm.manifest(), ca_bundles(kube), release.stored("Secret")
    assert all(bundles)
    guarded, forced = live_master(kube, "guarded"), live_master(kube, "guarded", "allow-live-edit")
    unguarded = kube.create(machine("aws")).check()

    def assert_nothing_is_lost():
        assert (mounted_secret(kube, helm), ca_bundles(kube)) == ("tls", bundles)
        assert release.stored("Secret")["data"] == certificate["data"]
        assert release.stored("Deployment")["spec"]["replicas"] == FIRST_VALUES["webhook.replicas"]
        assert specs(kube.items("MachinePolicy")) == specs(FIRST_POLICIES)

    # The changelog's first step.
    exported = kubectl.run("get", "machinepolicies", "-o", "yaml").stdout
    checked = product.run("check", "--offline", "-o", "json", "-", stdin=exported)
    assert ['"barred"' in error["message"] for error in checked.json()["errors"]] == [True]

    for _ in range(2):
        helm.run("upgrade", RELEASE, CHART, *flags)
        assert_nothing_is_lost()
    assert optional_kinds(helm.manifest()) == {"Secret", *added}
    # The webhooks of 0.1.0 serve until the new ones are ready.
    assert {rights.may(kube, *it) for it in granted(first, "webhook")} == {True}
    release.start()
    reconciler = release.start_reconciler()
    assert {"--interval=7m", "--inspect-pods=true"} <= set(reconciler.container["args"])

    barred = machine_set("aws", "barred", replicas=100, publicIp=True, blockDevices=[])
    denying = {
        "approved-image-owners/aws",
        "cost/vcpu-cap",
        "encrypted-volumes/aws",
        "lenient/barred",
        "maximum-image-age/one-year",
        "no-public-addresses/aws",
        "required-tags/aws",
        "vcpu-cap/per-set",
    }
    wait_for("the webhooks", lambda: kube.create(barred, dry_run=True).denials)
    assert {it.rule for it in kube.create(barred, dry_run=True).denials} == denying
    defaulted = provider_spec(kube.as_user("deployer").create(barred, dry_run=True).check())
    assert defaulted["metadataServiceOptions"] == {"authentication": "Required"}
    assert {"cost-center", "cost-centre"} <= {tag["name"] for tag in defaulted["tags"]}

    resize = spec_patch(guarded, instanceType="m6i.2xlarge")
    denials = kube.patch(guarded, resize, dry_run=True).denials
    assert [it.rule for it in denials] == ["control-plane-boot-edit"]
    kube.patch(forced, resize, dry_run=True).check()

    def validity():
        statuses = {it["metadata"]["name"]: it.get("status") for it in kube.items("MachinePolicy")}
        return all(statuses.values()) and {
            name: (it["status"], it["reason"] == "Faulty")
            for name, status in statuses.items()
            for it in status["conditions"]
            if it["type"] == "Valid"
        }

    expected = {name: ("True", name == "lenient") for name in specs(FIRST_POLICIES)}
    assert wait_for("each policy's status", validity) == expected
    wait_for("the backfill", lambda: kube.get(unguarded)["metadata"].get("annotations"))
    assert kube.get(guarded) == guarded
    assert release.test()[0]

    helm.run("rollback", RELEASE, 1)
    assert_nothing_is_lost()
    assert {rights.may(kube, *it) for it in granted(first, "reconciler")} == {True}
    for component in ("webhook", "reconciler"):
        (now,), (then,) = (
            it["spec"]["template"]["spec"]["containers"]
            for it in (
                release.stored("Deployment", component),
                only(first, "Deployment", component),
            )
        )
        assert now["args"] == then["args"]
    crd = only(first, "CustomResourceDefinition")
    assert kube.get(crd)["spec"]["versions"] == crd["spec"]["versions"]


def test_a_mode_changes_only_when_it_is_named(kube, helm, tmp_path):
    def upgrade_with_no_values():
        helm.run("upgrade", RELEASE, CHART, "--reset-values")
        return mounted_secret(kube, helm)

    helm.install({}, chart=FIRST_CHART)
    kube.delete(only(helm.manifest(), "Deployment")).check()
    assert upgrade_with_no_values() == "tls"

    helm.upgrade({"certificates.mode": "serviceCA"})
    operators.issue_certificates(kube, Pki(tmp_path / "service"))
    assert upgrade_with_no_values() == "service-ca"

    helm.upgrade({"certificates.mode": "selfSigned"}, over_edits=True)
    assert upgrade_with_no_values() == "tls"
    assert ca_bundles(kube) == [only(helm.manifest(), "Secret")["data"]["ca.crt"]] * 2
