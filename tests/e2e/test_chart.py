"""The chart, installed by Helm and called by the API server through its own configurations.

They fail open, so only a denial, a warning or a patch shows that a call arrived.
"""

import base64
import json
import re
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from bed import names
from bed.kube import optional
from bed.kube.client import ref
from bed.kube.helm import RELEASE, RELEASE_NAMESPACE, only
from bed.kube.release import Release
from bed.manifests import DROP, SET_SPEC, machine, machine_set, secret
from bed.support import HOST, wait_for
from bed.verdict import ANY, assert_admitted, assert_denied, pairs

SERVICE_HOST = f"{RELEASE}-webhook.{RELEASE_NAMESPACE}.svc"
TLS_SECRET = ref("Secret", f"{RELEASE}-webhook-tls", RELEASE_NAMESPACE)
RENEW_AFTER = "machineguard.io/renew-after"
CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
OURS = "app.kubernetes.io/name=machineguard"
NO_AMI = {("aws-ami-missing", f"{SET_SPEC}.ami")}
UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}


def create_without_ami(kube):
    """A fault that needs no cloud to be found."""
    return kube.create(machine_set("aws", ami=DROP), dry_run=True)


@pytest.fixture
def release(aws_cluster, aws_proxy, tmp_path):
    release = Release(aws_cluster, tmp_path, {"AWS_ENDPOINT_URL": aws_proxy.url})
    try:
        release.install()
        wait_for("the webhooks to take effect", lambda: create_without_ami(aws_cluster).denials)
        yield release
    finally:
        print(release.logs())
        release.close()


def stored_pem(kube, key):
    return base64.b64decode(kube.get(TLS_SECRET)["data"][key]).decode()


def served_certificate(release, ca):
    """From a new connection, verified as the API server would."""
    context = ssl.create_default_context(cadata=ca)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with (
        socket.create_connection((HOST, release.webhook.port("https")), timeout=30) as plain,
        context.wrap_socket(plain, server_hostname=SERVICE_HOST) as secure,
    ):
        return ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True))


@contextmanager
def load(*requests):
    """Repeats each request in a thread of its own, until after the block."""
    done = threading.Event()

    def repeat(request):
        while not done.wait(0.05):
            request()
        request()

    with ThreadPoolExecutor(len(requests)) as pool:
        workers = [pool.submit(repeat, request) for request in requests]
        try:
            yield
        finally:
            done.set()
        for worker in workers:
            worker.result()


def test_a_default_install_guards_until_it_is_uninstalled(release, kube, kubectl, subtests):
    with subtests.test("a denial that rests on the cloud"):
        bad = machine_set("aws", ami=UNKNOWN_AMI)
        denials = wait_for("the cloud's answer", lambda: kubectl.apply(bad, dry_run=True).denials)
        assert pairs(denials) == {("aws-ami-not-found", f"{SET_SPEC}.ami.id")}

    with subtests.test("a patch"):
        stored = assert_admitted(kube.create(machine("aws")), ANY)
        assert stored["metadata"]["annotations"] == {"machineguard.io/guarded": "true"}

    with subtests.test("a policy is checked, and then enforced"):
        never = {"name": "never", "expression": "object.metadata.name != 'barred'"}
        broken = ref("MachinePolicy", "p", spec={"validations": [never | {"expression": "("}]})
        assert_denied(kube.create(broken), {("policy-invalid", "spec.validations[0].expression")})
        kube.create(ref("MachinePolicy", "p", spec={"validations": [never]})).check()
        wait_for("it", lambda: kube.create(machine_set("aws", "barred"), dry_run=True).denials)

    with subtests.test("scaling is reviewed, but no status and no other namespace"):
        workers = kube.create(machine_set("aws")).check()
        kube.scale(workers, 2).check()
        kube.set_status(workers, {"replicas": 2})
        metrics = release.webhook.get("/metrics", "admin").text
        updates = re.findall(r'kind="(\w+)",operation="UPDATE".* (\d+)', metrics)
        assert updates == [("Scale", "1")]
        elsewhere = machine_set("aws", ami=DROP)
        elsewhere["metadata"]["namespace"] = "default"
        assert_admitted(kube.create(elsewhere, dry_run=True))

    with subtests.test("the account has what it needs and no more"):
        pod = release.webhook
        assert not re.search("forbidden|not permitted to", pod.log, re.IGNORECASE)
        assert release.may(pod, "list", "secrets", names.NAMESPACE)
        for namespace in ("", "openshift-config", "kube-system", RELEASE_NAMESPACE):
            assert not any(release.may(pod, verb, "secrets", namespace) for verb in ("get", "list"))
        roles = [release.stored(kind) for kind in ("ClusterRole", "Role")]
        rules = [rule for role in roles for rule in role["rules"]]
        assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}
        assert sorted(f.name for f in (pod.folder / "tls/..data").iterdir()) == [
            "tls.crt",
            "tls.key",
        ]

    with subtests.test("helm test passes, and takes its rights away again"):
        assert release.webhook.passes("livenessProbe")
        passed, probe = release.test()
        assert (passed, probe.log.count("webhook answers")) == (True, 2)
        wait_for(
            "them to go", lambda: not release.may(probe, "create", "machines", names.NAMESPACE)
        )

    with subtests.test("emergency removal takes it out, and an upgrade puts it back"):
        kubectl.run("delete", ",".join(CONFIGURATIONS), f"--selector={OURS}").check_returncode()
        wait_for("requests to pass", lambda: create_without_ami(kube).allowed)
        release.helm.upgrade()
        wait_for("denials", lambda: create_without_ami(kube).denials)

    with subtests.test("with the webhook down, requests pass and helm test fails"):
        release.webhook.kill()
        assert_admitted(create_without_ami(kube))
        passed, probe = release.test()
        assert (passed, probe.wait(), probe.log.count("did NOT answer")) == (False, 1, 2)

    with subtests.test("uninstall leaves only the policies, even of a release that fails closed"):
        policy = kube.create(ref("MachinePolicy", "kept", spec={})).check()
        release.helm.upgrade({"webhook.failurePolicy": "Fail"})
        wait_for("calls to fail", lambda: "failed calling" in create_without_ami(kube).message)
        installed = release.helm.manifest()
        release.helm.uninstall()
        assert [obj["kind"] for obj in installed if kube.exists(obj)] == [
            "CustomResourceDefinition"
        ]
        assert kube.exists(policy)
        wait_for("requests to pass", lambda: create_without_ami(kube).allowed)
        assert_admitted(kube.delete(stored))

    with subtests.test("the manual's command removes what the failed helm test left"):
        kinds = "pod,serviceaccount,role,rolebinding,clusterrole,clusterrolebinding"
        ours = (kinds, "--namespace=", "--all-namespaces")
        done = kubectl.run("delete", *ours, f"-l={OURS},app.kubernetes.io/component=probe")
        assert "machineguard-probe" in done.stdout, done.stderr
        assert kubectl.run("get", *ours, f"-l={OURS}").stdout == ""


def test_a_default_install_refuses_an_image_that_glance_lacks(openstack_cluster, kubectl, tmp_path):
    bad = machine_set("openstack", image="gone")
    with closing(Release(openstack_cluster, tmp_path, {})) as release:
        release.install()
        # On a busy machine, any one answer of Glance's can miss the default deadline.
        denials = wait_for("Glance's answer", lambda: kubectl.apply(bad, dry_run=True).denials)
        assert pairs(denials) == {("openstack-image-not-found", f"{SET_SPEC}.image")}
        assert_admitted(kubectl.apply(machine_set("openstack")), ANY)


def test_certificates_change_under_load_without_a_failed_request(release, kube):
    ca, first = stored_pem(kube, "ca.crt"), stored_pem(kube, "tls.crt")

    def reload_is_failing():
        samples = release.webhook.get("/metrics", "admin").text.splitlines()
        return "machineguard_certificate_reload_failing 1" in samples

    release.helm.upgrade()
    assert (stored_pem(kube, "ca.crt"), stored_pem(kube, "tls.crt")) == (ca, first)

    # The API server keeps its connection, so only the second request sees a swap.
    with load(
        lambda: assert_denied(create_without_ami(kube), NO_AMI, ANY),
        lambda: served_certificate(release, ca),
    ):
        due = {"metadata": {"annotations": {RENEW_AFTER: "2020-01-01T00:00:00Z"}}}
        kube.patch(TLS_SECRET, due).check()
        release.helm.upgrade(over_edits=True)
        renewed = stored_pem(kube, "tls.crt")
        assert renewed != first
        release.webhook.sync_volumes()
        wait_for("the new certificate", lambda: served_certificate(release, ca) == renewed)

        kube.patch(TLS_SECRET, {"stringData": {"tls.crt": "not a certificate"}}).check()
        release.webhook.sync_volumes()
        wait_for("the broken certificate to be noticed", reload_is_failing)
        assert served_certificate(release, ca) == renewed
        assert release.webhook.passes("readinessProbe")

        # The runbook's remedy.
        kube.patch(TLS_SECRET, {"metadata": {"annotations": {RENEW_AFTER: None}}}).check()
        release.helm.upgrade(over_edits=True)
        release.webhook.sync_volumes()
        wait_for("the mended certificate", lambda: not reload_is_failing())
        assert served_certificate(release, ca) == stored_pem(kube, "tls.crt")

    for kind in CONFIGURATIONS:
        (hook,) = release.stored(kind)["webhooks"]
        assert base64.b64decode(hook["clientConfig"]["caBundle"]).decode() == ca


def test_an_upgrade_to_warn_only_with_an_sts_role(release, kube, aws_proxy, pki):
    bundle = ref("ConfigMap", "trust", RELEASE_NAMESPACE, data={"ca-bundle.crt": pki.ca_pem})
    kube.create(bundle).check()
    profile = "[default]\nrole_arn = arn:aws:iam::123456789012:role/a\nweb_identity_token_file = /a"
    kube.create(secret("sts", {"credentials": profile})).check()
    release.helm.upgrade(
        {
            "warnOnly": True,
            "controllers": ["system:serviceaccount:gitops:*"],
            "cluster.infraId": names.INFRA_ID,
            "cluster.platform": "aws",
            "cluster.region": names.AWS_REGION,
            "trustedCA.configMap": "trust",
            "aws.readOnlyCredentials.secretName": "not-there-yet",
        }
    )
    release.roll_out()

    bad = machine_set("aws", ami=UNKNOWN_AMI, credentialsSecret={"name": "sts"})
    warning = ("aws-ami-not-found", f"{SET_SPEC}.ami.id")
    wait_for("the warning", lambda: warning in pairs(kube.create(bad, dry_run=True).warnings))
    assert_admitted(kube.create(bad), ANY)

    token = aws_proxy.calls(action="AssumeRoleWithWebIdentity")[0].params["WebIdentityToken"]
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    assert claims["aud"] == ["openshift"]
    assert claims["sub"] == f"system:serviceaccount:{RELEASE_NAMESPACE}:{RELEASE}-webhook"

    passed, probe = release.test()
    assert passed, probe.log


def test_the_cluster_enforces_and_counts_what_the_chart_relies_on(release, kube, subtests):
    # Pod Security is on from 1.23, and the metric exists from 1.24.
    if release.minor_version < 24:
        pytest.skip("needs Kubernetes 1.24 or later")

    with subtests.test("the pods pass the restricted level"):
        namespace = ref("Namespace", "restricted")
        namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
        kube.apply(namespace).check()
        for template in (
            release.stored("Deployment")["spec"]["template"],
            release.stored("Deployment", "reconciler")["spec"]["template"],
            only(release.helm.hooks(), "Pod"),
        ):
            pod = ref("Pod", "candidate", "restricted", spec=template["spec"])
            assert_admitted(kube.create(pod, dry_run=True))
            del pod["spec"]["securityContext"]
            assert "violates PodSecurity" in kube.create(pod, dry_run=True).message

    with subtests.test("failing open is counted under the names in the alert"):
        release.webhook.kill()
        assert_admitted(create_without_ami(kube))
        pattern = r'^apiserver_admission_webhook_fail_open_count\{name="(\w+).machineguard.io"'
        assert set(re.findall(pattern, kube.server.metrics(), re.M)) == {"mutate", "validate"}


def test_the_reconciler_works_under_its_own_account(release, kube, kubectl):
    optional.install(kube, "Report", "HostedControlPlane", "AWSMachine")
    kube.create(machine_set("aws")).check()
    stored = kube.create(machine("aws")).check()
    kube.patch(stored, {"metadata": {"annotations": None}}).check()
    policy = kube.create(ref("MachinePolicy", "empty", spec={})).check()
    pod = release.start_reconciler()

    def passes(result):
        pattern = rf'passes_total{{job_name="(\w+)",result="{result}"}} [1-9]'
        return set(re.findall(pattern, pod.get("/metrics", "admin").text))

    jobs = {"audit", "backfill", "diagnose", "orphans", "hosted", "policies"}
    wait_for("a pass of each job", lambda: passes("success") | passes("failure") >= jobs)
    assert not passes("failure"), pod.log
    assert kube.get(stored)["metadata"]["annotations"]
    assert kube.get(policy)["status"]["conditions"]
    assert not release.may(pod, "delete", "machines", names.NAMESPACE)

    account = f"system:serviceaccount:{RELEASE_NAMESPACE}:{pod.spec['serviceAccountName']}"
    assert create_without_ami(kube.as_user(account)).allowed

    release.helm.upgrade(
        {"reconciler.backfill": False, "reconciler.replaceFailedWorkers.enabled": True}
    )
    wait_for("the new rights", lambda: release.may(pod, "delete", "machines", names.NAMESPACE))
    assert not release.may(pod, "patch", "machines", names.NAMESPACE)

    # The manual's command for what an uninstall leaves.
    ours = "--selector=app.kubernetes.io/managed-by=machineguard-reconciler"
    pod.stop()
    done = kubectl.run("delete", "reports.openreports.io", "--namespace=", "-A", ours)
    assert "deleted" in done.stdout, done.stderr
