"""The chart on a management cluster that has nothing of OpenShift's."""

import re
from contextlib import closing

import pytest

from bed.kube import cluster_api, rights
from bed.kube.client import plural, ref
from bed.kube.helm import CHART, FIRST_CHART, RELEASE, RELEASE_NAMESPACE, Helm
from bed.kube.release import Release
from bed.support import HOST, BedError, unique, wait_for
from bed.tenant import CAPA_NAMESPACE, TEMPLATE_LINK, OpenStackTenant
from bed.verdict import ANY, assert_admitted, pairs

UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}
REFUSED = re.compile("forbidden|not permitted to", re.IGNORECASE)
WRITES = ("create", "update", "patch", "delete")


def denials(kube, obj):
    return pairs(wait_for("a denial", lambda: kube.create(obj, dry_run=True).denials))


def may(kube, component, verb, resource, namespace, group="", name=""):
    action = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
    user = f"system:serviceaccount:{RELEASE_NAMESPACE}:{RELEASE}-{component}"
    return rights.may(kube, user, action | {"name": name})


def passes(pod, result):
    pattern = rf'passes_total{{job_name="([\w-]+)",result="{result}"}} [1-9]'
    return set(re.findall(pattern, pod.get("/metrics", "admin").text))


def test_one_value_guards_cluster_api_until_it_is_uninstalled(
    management, aws_tenant, aws_proxy, product, tmp_path, subtests
):
    kube, tenant, namespace = management, aws_tenant, aws_tenant.namespace
    workers = tenant.deployment("stored", template="bad", replicas=2)
    tenant.store(tenant.template("bad", ami=UNKNOWN_AMI), workers)
    bad = tenant.deployment(template="bad")

    with closing(Release(kube, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url})) as release:
        notes = release.deploy({"clusterApi.namespaces": [namespace]})
        release.start()
        assert f"guards Cluster API in: {namespace}." in notes
        assert denials(kube, bad) == {("aws-ami-not-found", TEMPLATE_LINK)}
        assert_admitted(kube.create(tenant.deployment(), dry_run=True), ANY)

        with subtests.test("a request is reviewed once, and only in that namespace"):
            assert pairs(kube.scale(workers, 3, dry_run=True).warnings)
            metrics = release.webhook.get("/metrics", "admin").text
            assert re.findall(r'kind="(\w+)",operation="UPDATE".* (\d+)', metrics) == [
                ("Scale", "1")
            ]
            elsewhere = bad | {"metadata": {"name": "a", "namespace": "default"}}
            assert_admitted(kube.create(elsewhere, dry_run=True))

        with subtests.test("helm test passes, and takes its rights away again"):
            passed, probe = release.test()
            assert passed, probe.log
            assert f"{namespace}: the webhook for Cluster API answers" in probe.log
            machines = ("create", "machines", namespace, cluster_api.CORE)
            wait_for("them to go", lambda: not may(kube, "probe", *machines))

        with subtests.test("a probe by hand passes over the Machine API"):
            flags = ("--kubeconfig", kube.kubeconfig, f"--tenant-namespace=cluster-api={namespace}")
            run = product.run("probe", *flags)
            assert run.stdout.startswith("The Machine API is not installed"), run.stderr
            assert (run.returncode, run.stdout.count(" answers")) == (0, 1)

        with subtests.test("both programs have what they need"):
            pod = release.start_reconciler()
            jobs = {"tenant-audit", "tenant-orphans"}
            wait_for("a pass", lambda: passes(pod, "success") | passes(pod, "failure") >= jobs)
            assert not passes(pod, "failure"), pod.log
            events = kube.items("Event", namespace, fieldSelector="reason=CannotScale")
            assert "stored" in {event["involvedObject"]["name"] for event in events}
            assert not REFUSED.search(pod.log + release.webhook.log)
            pod.stop()

        for component in ("webhook", "reconciler"):
            with subtests.test("and no more", component=component):
                for kind, (group, _, _) in cluster_api.KINDS.items():
                    for verb in WRITES:
                        assert not may(kube, component, verb, plural(kind), namespace, group)
                for other in ("", "default", "kube-system", RELEASE_NAMESPACE):
                    for verb in ("get", "list", "watch"):
                        assert not may(kube, component, verb, "secrets", other)
                    assert not may(kube, component, "list", "clusters", other, cluster_api.CORE)
                assert not may(kube, component, "list", "secrets", namespace)
                assert not may(kube, component, "get", "namespaces", "", name="default")
                hypershift = ("list", "nodepools", namespace, cluster_api.HYPERSHIFT)
                assert not may(kube, component, *hypershift)
                assert not may(kube, component, "list", "pods", "")

        with subtests.test("it works with the right to one Secret"):
            narrow = {"tenants.secrets": [], "clusterApi.capa.staticSecrets": [namespace]}
            release.helm.upgrade(narrow | {"webhook.failurePolicy": "Fail"})
            for home in (namespace, CAPA_NAMESPACE):
                secret = ("webhook", "get", "secrets", home, "", "another")
                wait_for("the rights to go", lambda secret=secret: not may(kube, *secret))
            release.roll_out()
            assert denials(kube, bad) == {("aws-ami-not-found", TEMPLATE_LINK)}
            assert not REFUSED.search(release.webhook.log)

        with subtests.test("while it is down it blocks nothing, even under Fail"):
            release.webhook.kill()
            assert_admitted(kube.scale(workers, 1))
            assert_admitted(kube.create(bad, dry_run=True))
            passed, probe = release.test()
            assert (passed, probe.log.count("did NOT answer")) == (False, 1), probe.log

        installed = release.helm.manifest()
        release.helm.uninstall()
        assert [it["kind"] for it in installed if kube.exists(it)] == ["CustomResourceDefinition"]


@pytest.mark.parametrize("capi_version", [None])
def test_kinds_and_namespaces_that_come_after_the_chart_are_guarded(
    management, openstack, openstack_front, tmp_path
):
    values = {"clusterApi.namespaces": ["*"], "hypershift.namespaces": ["*"]}
    with closing(Release(management, tmp_path, {}, "helm3")) as release:
        notes = release.deploy(values | {"tenants.endpoints": [HOST]})
        release.start()
        assert "it may read every Secret of this cluster" in notes
        broken = ref("MachinePolicy", "a", spec={"validations": [{"name": "a", "expression": "("}]})
        assert denials(management, broken) == {("policy-invalid", "spec.validations[0].expression")}
        passed, probe = release.test()
        assert (passed, probe.log.count("is not installed")) == (True, 2), probe.log

        cluster_api.install(management, version=cluster_api.OLD)
        tenant = OpenStackTenant(management, openstack, openstack_front, cluster_api.OLD)
        tenant.store(*tenant.surroundings(), tenant.template("bad", flavor="m1.lage"))
        assert denials(management, tenant.deployment(template="bad")) == {
            ("openstack-flavor-not-found", TEMPLATE_LINK)
        }
        assert denials(management, tenant.node_pool(imageName="gone")) == {
            ("openstack-image-not-found", "spec.platform.openstack.imageName")
        }
        passed, probe = release.test()
        assert (passed, probe.log.count(" answers")) == (True, 2), probe.log
        assert not REFUSED.search(release.webhook.log)


def test_a_release_that_cannot_work_is_stopped_with_the_reason(management, tmp_path):
    helm, missing = Helm(tmp_path, management.kubeconfig), unique("missing")
    hosted = {"hypershift.namespaces": ["default"]}
    cases = [
        ({}, "lacks OpenShift's Machine API. To guard Cluster API"),
        ({"machineApiNamespaces": []}, "there is nothing to guard"),
        ({"clusterApi.namespaces": [missing]}, f'"{missing}" of clusterApi.namespaces does not'),
        (
            {"clusterApi.namespaces": ["*"], "clusterApi.capa.namespace": missing},
            f'"{missing}" of clusterApi.capa.namespace does not',
        ),
        (
            hosted | {"hypershift.credentials": [{"namespace": "other", "secret": "a"}]},
            "which hypershift.namespaces lacks",
        ),
    ]
    for values, reason in cases:
        with pytest.raises(BedError, match=reason):
            helm.install(values)
        assert helm.run("list", "--short") == ""


def test_a_family_is_added_to_the_reused_values_of_an_old_release(kube, tmp_path):
    helm = Helm(tmp_path, kube.kubeconfig, "helm3")
    try:
        helm.install({}, chart=FIRST_CHART)
        helm.upgrade({"clusterApi.namespaces": ["default"]})
        reused = helm.manifest()
        helm.run(
            "upgrade", RELEASE, CHART, "--reset-values", "--set=clusterApi.namespaces={default}"
        )

        def settings(objects):
            roles = {it["metadata"]["namespace"]: it["rules"] for it in objects if is_role(it)}
            return roles, re.findall(r"--(?:tenant|capa|max-cloud|namespace)[^']*", str(objects))

        def is_role(obj):
            return obj["kind"] == "Role" and obj["metadata"]["name"] == f"{RELEASE}-webhook"

        assert settings(reused) == settings(helm.manifest())
        assert settings(reused)[0].keys() >= {"openshift-machine-api", "default"}
    finally:
        helm.uninstall()
