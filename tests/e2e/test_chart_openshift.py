"""What the chart does with no values on OpenShift, whose operators are played by hand."""

import json
from contextlib import closing

import pytest

from bed.kube import operators
from bed.kube.client import ref
from bed.kube.helm import CHART, RELEASE, RELEASE_NAMESPACE, Helm, only
from bed.kube.kubelet import IMAGE_ROOTS, project
from bed.kube.openshift import set_infrastructure
from bed.kube.release import Release
from bed.kube.webhooks import KINDS
from bed.manifests import machine_set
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
# The chart as it was first released, from commit 950e308.
FIRST_CHART = TESTS / "first-chart.tgz"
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


@pytest.mark.parametrize(
    ("flags", "added"),
    [
        pytest.param([], {"ConfigMap", *MONITORING}, id="plain"),
        pytest.param(["--reuse-values"], set(), id="reuse"),
        pytest.param(["--reset-then-reuse-values"], {"ConfigMap", *MONITORING}, id="reset"),
    ],
)
def test_an_existing_release_keeps_its_certificate(kube, helm, flags, added):
    helm.install({"warnOnly": True}, chart=FIRST_CHART)
    before = ca_bundles(kube)
    assert all(before)
    for _ in range(2):
        helm.run("upgrade", RELEASE, CHART, *flags)
        assert (mounted_secret(kube, helm), ca_bundles(kube)) == ("tls", before)
    objects = helm.manifest()
    assert optional_kinds(objects) == {"Secret", *added}
    assert "--inspect-pods=true" in str(only(objects, "Deployment", "reconciler"))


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
