"""The causes that `why` and the reconciler give for one Machine."""

import base64
import shlex
import subprocess

import pytest

from bed import incident, manifests, names
from bed.aws import balancers, replies
from bed.kube import nodes
from bed.kube.client import ref
from bed.kube.controllers import ago
from bed.kube.front import ApiFront
from bed.kube.openshift import make_live
from bed.manifests import machine, machine_set
from bed.openstack.accounts import clouds_yaml
from bed.process import find_tool
from bed.proxy import faults
from bed.reconciling import events, member_of, once
from bed.support import unique, wait_for

BOOTSTRAPPER = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
UNKNOWN_AMI = "ami-0123456789abcdef0"
NOTHING_ELSE = "Nothing else is in the way"


@pytest.fixture
def why(product, kube):
    """The causes by id, in their order. The exit status must agree with them."""

    def run(obj, kubeconfig=kube.kubeconfig):
        done = product.run("why", obj["metadata"]["name"], "--kubeconfig", kubeconfig, "-o", "json")
        causes = {cause["id"]: cause for cause in done.json()["causes"]}
        assert bool(done.returncode) == bool(causes), done.stdout
        return causes

    return run


def quotes(cause):
    return [evidence["text"] for evidence in cause["evidence"]]


def run_next(kubectl, cause):
    program, *words = shlex.split(cause["next"])
    assert program == "kubectl"
    done = kubectl.run(*words)
    assert done.returncode == 0, done.stderr


def provisioning(kube, obj):
    return kube.set_status(kube.create(obj).check(), {"phase": "Provisioning"})


def booted(kube, aws, obj):
    """Running, with a Ready Node."""
    stored = kube.create(obj).check()
    live = make_live(kube, stored, aws.launch_machine(stored)["InstanceId"])
    nodes.join(kube, live)
    return live


def without_node(kube, aws, **status):
    stored = kube.create(machine("aws")).check()
    make_live(kube, stored, aws.launch_machine(stored)["InstanceId"])
    return kube.set_status(stored, {"phase": "Provisioned", "nodeRef": None} | status)


def instance_id(obj):
    return obj["spec"]["providerID"].rpartition("/")[2]


def report(kube, obj, reason, message, minutes_ago=1, uid=None):
    """An Event as a provider writes it."""
    about = {key: obj["metadata"][key] for key in ("name", "namespace", "uid")}
    event = ref(
        "Event",
        unique(about["name"]),
        involvedObject=about | {"kind": "Machine", "uid": uid or about["uid"]},
        type="Warning" if reason.startswith("Failed") else "Normal",
        reason=reason,
        message=message,
        lastTimestamp=ago(minutes=minutes_ago),
    )
    kube.create(event).check()


def request_certificate(kube, node, requester=BOOTSTRAPPER, usage="client"):
    options = "req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null"
    subject = f"/O=system:nodes/CN=system:node:{node}"
    made = subprocess.run(
        [find_tool("openssl"), *options.split(), "-subj", subject], check=True, capture_output=True
    )
    signer = {"client": "kube-apiserver-client-kubelet", "server": "kubelet-serving"}[usage]
    request = {
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": unique("csr")},
        "spec": {
            "request": base64.b64encode(made.stdout).decode(),
            "signerName": f"kubernetes.io/{signer}",
            "usages": ["digital signature", f"{usage} auth"],
        },
    }
    return kube.as_user(requester).create(request).check()["metadata"]["name"]


def test_a_master_whose_server_stops_and_goes_and_whose_image_goes(
    openstack_cluster, openstack, kube, why
):
    obj = machine("openstack", role="master", image=incident.MASTER_IMAGE)
    server = openstack.boot_machine(obj)
    master = incident.run_machine(kube, obj, server["id"], "master")
    assert why(master) == {}

    openstack.post("nova", f"/servers/{server['id']}/action", {"os-stop": None})
    nodes.set_ready(kube, master, "Unknown")
    stopped = wait_for("the server to stop", lambda: why(master).get("instance-stopped"), 60)
    assert f'"{server["id"]}" is stopped (SHUTOFF)' in stopped["message"]
    assert f"Node {master['metadata']['name']} is not Ready" in stopped["message"]
    assert stopped["next"] == f"openstack server start {server['id']}"

    openstack.delete_image(incident.MASTER_IMAGE)
    kube.set_status(master, {"phase": "Provisioned", "nodeRef": None})
    causes = why(master)
    assert list(causes) == ["instance-stopped", "cannot-be-rebuilt"]
    assert "[openstack-image-not-found]" in causes["cannot-be-rebuilt"]["message"]

    openstack.delete_server(server)
    kube.set_status(master, {"phase": "Running"})
    causes = why(master)
    assert list(causes) == ["instance-gone", "cannot-be-rebuilt"]
    assert causes["instance-gone"]["next"].startswith("machineguard replace ")


def test_a_refused_password_is_the_cause(openstack_cluster, openstack, openstack_front, kube, why):
    cloud = openstack.cloud(openstack_front.auth_url)
    cloud["auth"]["password"] = "wrong"
    kube.replace(manifests.openstack_secret(clouds_yaml(cloud))).check()
    new = provisioning(kube, machine("openstack"))
    report(
        kube, new, "FailedCreate", "Failed to authenticate provider client: Authentication failed"
    )
    launched = make_live(kube, kube.create(machine("openstack")).check())
    kube.set_status(launched, {"phase": "Provisioned", "nodeRef": None})
    deleted = make_live(kube, kube.create(machine("openstack")).check())
    kube.delete(deleted).check()

    for obj in (launched, deleted, new):
        ((cause_id, cause),) = why(obj).items()
        assert cause_id == "credentials-refused"
        assert f"Secret {names.NAMESPACE}/{names.OPENSTACK_SECRET}" in cause["message"]
    assert quotes(cause)[-1].endswith("Authentication failed")


def test_refused_keys_and_a_missing_secret_on_aws(aws_cluster, aws_proxy, kube, why):
    waiting = provisioning(kube, machine("aws", userDataSecret={"name": "absent"}))
    assert "[user-data-secret-not-found]" in why(waiting)["spec-fault"]["message"]
    aws_proxy.inject(faults.aws_error("AuthFailure", 401))
    causes = why(provisioning(kube, machine("aws")))
    assert list(causes) == ["credentials-refused"]
    assert (
        f"Secret {names.NAMESPACE}/{names.AWS_SECRET}" in causes["credentials-refused"]["message"]
    )


def test_what_ec2_says_of_an_instance_is_quoted(aws_cluster, aws, aws_proxy, kube, why):
    worker, ec2 = booted(kube, aws, machine("aws")), aws.client("ec2")
    ec2.stop_instances(InstanceIds=[instance_id(worker)])
    start = f"aws ec2 start-instances --region {names.AWS_REGION} --instance-ids"
    assert why(worker)["instance-stopped"]["next"] == f"{start} {instance_id(worker)}"

    ec2.terminate_instances(InstanceIds=[instance_id(worker)])
    reason = "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"
    element = f"<stateReason><message>{reason}</message></stateReason>"
    fault = replies.rewritten("(?s)<stateReason>.*?</stateReason>", element)
    aws_proxy.inject(fault, action="DescribeInstances")
    assert reason in why(worker)["instance-gone"]["message"]


def test_a_worker_on_an_old_template_is_rebuilt_from_its_set(aws_cluster, aws, kube, why):
    owner = kube.create(machine_set("aws")).check()
    worker = booted(kube, aws, member_of(owner, machine("aws")))
    lost = {"spec": {"providerSpec": {"value": {"ami": {"id": UNKNOWN_AMI}}}}}
    kube.patch(worker, lost).check()
    assert why(worker) == {}
    kube.patch(owner, {"spec": {"template": lost}}).check()
    assert list(why(worker)) == ["cannot-be-rebuilt"]


def test_the_providers_error_is_quoted_from_the_machines_own_events(
    aws_cluster, product, kube, why
):
    waiting = provisioning(kube, machine("aws"))
    report(kube, waiting, "FailedCreate", "that of a deleted namesake", uid="0")
    report(kube, waiting, "FailedUpdate", "since mended", minutes_ago=9)
    report(kube, waiting, "Update", "Updated Machine", minutes_ago=8)
    assert once(product, kube, "--stuck-after=0s").returncode == 0
    assert NOTHING_ELSE in why(waiting)["controller"]["message"]

    errors = [f"No more IP addresses \x1b[2Javailable (req-{attempt})" for attempt in (1, 2)]
    for minutes_ago, error in zip((3, 2), errors, strict=True):
        report(kube, waiting, "FailedCreate", error, minutes_ago)
        assert once(product, kube, "--stuck-after=0s").returncode == 0
    ((cause_id, cause),) = why(waiting).items()
    assert cause_id == "cloud-error"
    assert quotes(cause) == [error.replace("\x1b", r"\u{1b}") for error in reversed(errors)]
    assert cause["message"].endswith(quotes(cause)[0])
    _, (_, told_once) = events(kube, waiting, "diagnosis")
    assert "No more IP addresses" in told_once

    broken = provisioning(kube, machine("aws", ami={"id": UNKNOWN_AMI}))
    error = f"error launching instance: The image id '[{UNKNOWN_AMI}]' does not exist"
    report(kube, broken, "FailedCreate", error)
    causes = why(broken)
    assert list(causes) == ["spec-fault"]
    assert error in quotes(causes["spec-fault"])


def test_from_an_instance_to_a_ready_node(aws_cluster, aws, product, kube, kubectl, why):
    host = unique("ip-10-0-0-10") + ".ec2.internal"
    worker = without_node(kube, aws, addresses=[{"type": "InternalDNS", "address": host}])
    request_certificate(kube, "another")
    assert list(why(worker)) == ["no-node"]

    request = request_certificate(kube, host)
    ((cause_id, pending),) = why(worker).items()
    assert cause_id == "csr-pending"
    assert f"request {request} for the client certificate of Node {host}" in pending["message"]
    whole = product.run("why", "-o", "json", "--kubeconfig", kube.kubeconfig).json()
    assert (whole["causes"], len(whole["inProgress"])) == ([], 1)
    assert once(product, kube, "--stuck-after=0s").returncode == 0
    assert events(kube, worker, "diagnosis")[-1][1].endswith(pending["message"])
    run_next(kubectl, pending)
    assert list(why(worker)) == ["no-node"]

    node = kube.create(ref("Node", host, spec={"providerID": worker["spec"]["providerID"]})).check()
    kube.set_status(node, {"conditions": [{"type": "Ready", "status": "True"}]})
    ((cause_id, unlinked),) = why(worker).items()
    assert cause_id == "node-not-linked"
    assert f"Node {host} has joined" in unlinked["message"]
    assert "-c nodelink-controller" in unlinked["next"]

    request = request_certificate(kube, host, f"system:node:{host}", "server")
    assert "serving certificate" in why(worker)["csr-pending"]["message"]
    assert kubectl.run("certificate", "deny", request).returncode == 0
    assert list(why(worker)) == ["csr-denied", "node-not-linked"]


def test_a_node_that_is_not_ready_or_gone(aws_cluster, aws, kube, why):
    worker, _ = (booted(kube, aws, machine("aws")) for _ in range(2))
    name = worker["metadata"]["name"]
    node = ref("Node", name)
    silent = {"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting."}
    kube.set_status(node, {"conditions": [silent]})
    assert quotes(why(worker)["node-not-ready"]) == ["Ready is Unknown: Kubelet stopped posting."]
    kube.delete(node).check()
    assert list(why(worker)) == ["node-gone"]

    request = request_certificate(kube, name, "someone")
    ((cause_id, cause),) = why(worker).items()
    assert cause_id == "csr-pending"
    assert cause["next"].startswith(f"kubectl describe csr {request}")


def test_only_a_lost_network_load_balancer_holds_a_deletion(
    aws_cluster, aws, product, kube, kubectl, why
):
    balancers.Balancers(aws)
    gone = [{"name": name, "type": "network"} for name in ("int", "ext")]
    kept = [{"name": "old", "type": "classic"}, *balancers.REFERENCES]
    master = booted(
        kube, aws, machine("aws", role="master", loadBalancers=[gone[0], *kept, gone[1]])
    )
    kube.delete(master).check()
    causes = why(master)
    assert list(causes) == ["load-balancer-gone"]
    assert 'Network load balancer "ext"' in causes["load-balancer-gone"]["message"]

    product.serve()
    run_next(kubectl, causes["load-balancer-gone"])
    assert manifests.provider_spec(kube.get(master))["loadBalancers"] == kept
    assert list(why(master)) == ["controller"]


def test_what_cannot_be_listed_is_not_checked(aws_cluster, aws, pki, kube, why):
    waiting, launched = provisioning(kube, machine("aws")), without_node(kube, aws)
    healthy = booted(kube, aws, machine("aws"))
    refusal = {"kind": "Status", "status": "Failure", "message": "no right", "code": 403}
    with ApiFront(kube.server, pki) as front:
        front.inject(faults.status(403, refusal), path="/(events|certificatesigningrequests)$")
        assert why(healthy, front.kubeconfig) == {}
        causes = why(waiting, front.kubeconfig)
        assert NOTHING_ELSE not in causes["controller"]["message"]
        assert causes["not-checked"]["message"].startswith("Events could not be checked: no right")
        causes = why(launched, front.kubeconfig)
        assert causes["not-checked"]["message"].startswith("Certificate requests could not")
        assert "certificate" not in causes["no-node"]["message"]

        front.inject(faults.status(403, refusal), path="/nodes$")
        assert why(healthy, front.kubeconfig)["not-checked"]["message"].startswith(
            "Nodes could not"
        )
