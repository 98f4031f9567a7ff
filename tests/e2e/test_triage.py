"""`machineguard why` on a whole cluster, on sets and on Nodes."""

import base64
import shlex
import subprocess

import pytest

from bed import gathering, incident, manifests, names
from bed.kube import nodes
from bed.kube.client import ref
from bed.kube.controllers import Controllers, ago, klog, nil_map_panic
from bed.kube.front import ApiFront
from bed.kube.openshift import make_live
from bed.manifests import machine, machine_set
from bed.manual import Page
from bed.process import find_tool
from bed.proxy import faults
from bed.reconciling import member_of
from bed.support import wait_for

UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}
CRASH_LOOP = "controller-crash-loop"


@pytest.fixture
def why(product, kube):
    def run(*words, kubeconfig=kube.kubeconfig):
        return product.run("why", *words, "--kubeconfig", kubeconfig)

    return run


@pytest.fixture
def controllers(kube, pki):
    with Controllers(kube, pki) as running:
        yield running


@pytest.fixture
def api(kube, pki):
    with ApiFront(kube.server, pki) as front:
        yield front


def name(obj):
    return obj["metadata"]["name"]


def causes(run):
    """Each cause's id, with the names of what it affects."""
    found = run.json()["causes"]
    return [(cause["id"], [it["name"] for it in cause["affects"]]) for cause in found]


def evidence(cause):
    return "\n".join(f"{it['source']}: {it['text']}" for it in cause["evidence"])


def waiting(kube, obj):
    obj["metadata"]["finalizers"] = [names.FINALIZER]
    return kube.set_status(kube.create(obj).check(), {"phase": "Provisioning"})


def running(kube, aws, obj, node=None):
    stored = kube.create(obj).check()
    live = make_live(kube, stored, aws.launch_machine(stored)["InstanceId"])
    joined = kube.create(ref("Node", node or name(obj))).check()
    kube.set_status(joined, {"conditions": [{"type": "Ready", "status": "True"}]})
    return kube.set_status(live, {"nodeRef": {"kind": "Node", "name": name(joined)}})


def warn(kube, obj, reason, message):
    about = {key: obj["metadata"][key] for key in ("name", "namespace", "uid")}
    about["kind"] = obj["kind"]
    fields = {"involvedObject": about, "type": "Warning", "reason": reason, "message": message}
    kube.create(ref("Event", f"{name(obj)}.{reason.lower()}", **fields)).check()


def lock(kube, holder, renewed, lease="cluster-api-provider-aws-leader"):
    time = renewed.replace("Z", ".000000Z")
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 137, "renewTime": time}
    kube.apply(ref("Lease", lease, spec=spec)).check()


def assert_gatherings_agree(live, kube, product):
    """Without an inventory, only the causes that the cluster itself shows are left."""
    inventory = product.folder / "cloud.yaml"
    inventory.write_text(product.run("snapshot", "--kubeconfig", kube.kubeconfig).stdout)
    root = gathering.must_gather(kube, product.folder / "must-gather")
    insights = gathering.insights(kube, product.folder)
    for source in (root, gathering.archive(root.parent), gathering.archive(insights)):
        run = product.run("why", "-o", "json", "--from", source, "--inventory", inventory)
        assert (run.returncode, causes(run)) == (1, causes(live)), source

        run = product.run("why", "-o", "json", "--from", source)
        stopped, _, crash, _ = causes(live)
        assert causes(run) == [("node-not-ready", stopped[1]), crash], source
        assert "the cloud is not asked" in str(run.json()["notExamined"])


def test_a_bare_why_names_each_of_four_causes_once(
    openstack_cluster, openstack, openstack_front, kube, pki, api, why, product
):
    def calls():
        for proxy in (api, openstack_front):
            proxy.forget()
        run = why("-o", "json", kubeconfig=api.kubeconfig)
        return run, (len(api.calls()), len(openstack_front.calls()))

    with incident.staged(kube, openstack, pki, healthy=4) as scene:
        run, few = calls()
        held = [*map(name, scene.waiting)]
        sets = [name(scene.short_set), name(scene.healthy_set)]
        assert run.returncode == 1
        assert causes(run) == [
            ("instance-stopped", [name(scene.stopped_master)]),
            ("cannot-be-rebuilt", [*map(name, scene.masters)]),
            (CRASH_LOOP, [*held, name(scene.nil_map), sets[0]]),
            ("quota", [*map(name, scene.masters), *held, *sets]),
        ]
        assert run.json()["notExamined"] == []
        stopped, image, crash, _ = run.json()["causes"]
        assert stopped["next"].startswith("openstack server start ")
        assert incident.MASTER_IMAGE in image["message"]
        assert name(scene.nil_map) in crash["message"]
        assert "assignment to entry in nil map" in evidence(crash)
        Page("docs/how-to/triage-a-cluster.md").assert_shows("machineguard why", why().stdout)

        one = why(held[0], "-o", "json").json()
        assert [cause["id"] for cause in one["causes"]] == [CRASH_LOOP, "quota"]

        assert_gatherings_agree(run, kube, product)

        openstack.set_quota("nova", instances=-1)
        incident.running_set(kube, openstack, "more", 6)
        openstack.set_quota("nova", instances=13)
        run, more = calls()
        assert run.json()["examined"]["machines"] == 16
        # A slow run asks for the quota again.
        assert more[0] == few[0]
        assert more[1] <= few[1] + 2


def test_a_quiet_cluster_is_clean_until_something_cannot_be_examined(
    aws_cluster, aws, kube, api, why
):
    workers = kube.create(machine_set("aws", "workers", replicas=2)).check()
    running(kube, aws, member_of(workers, machine("aws", "old")))
    waiting(kube, member_of(workers, machine("aws", "young")))
    run = why()
    assert (run.returncode, "still in progress" in run.stdout.splitlines()[0]) == (0, True), run
    assert "not yet overdue: young\nBelow replicas meanwhile: workers (1 of 2 ready)" in run.stdout
    assert causes(why("--stuck-after=0s", "-o", "json")) == [
        ("controller-absent", ["young", "workers"])
    ]

    for path in ("/pods$", "/leases/", "/certificatesigningrequests$", "/machinesets$", "webhook"):
        refusal = {"kind": "Status", "status": "Failure", "code": 403, "message": "not for you"}
        with api.inject(faults.status(403, refusal), path=path):
            run = why(kubeconfig=api.kubeconfig)
        assert run.returncode == 3, (path, run)
        assert "not for you" in run.stdout.partition("Not examined:")[2], path
    offline, misspelt = why("--offline"), why("-n", "openshift-machine-apl")
    assert (offline.returncode, misspelt.returncode) == (3, 3)
    assert "The instance could not be checked" in offline.stdout
    assert "no such namespace" in misspelt.stdout


def test_machines_and_sets_with_one_fault_are_one_entry(aws_cluster, aws, kube, why):
    for set_name in ("a", "b"):
        stored = kube.create(machine_set("aws", set_name, replicas=6, ami=UNKNOWN_AMI)).check()
        for number in range(6):
            member = member_of(stored, machine("aws", f"{set_name}{number}", ami=UNKNOWN_AMI))
            error = f"error launching instance: The image id '[{UNKNOWN_AMI['id']}]' does not exist"
            status = {"phase": "Failed", "errorMessage": error}
            kube.set_status(kube.create(member).check(), status)
    empty = kube.create(machine_set("aws", "empty", replicas=3)).check()
    warn(kube, empty, "ReconcileError", "exceeded quota: machines\x1b[2J")

    (fault, affected), refused = causes(why("-o", "json"))
    assert (fault, len(affected), affected[-2:]) == ("spec-fault", 14, ["a", "b"])
    assert refused == ("set-error", ["empty"])
    text = why().stdout
    assert "12 Machines, failed: a0, a1, a2, a3, a4 and 7 more" in text
    assert "empty (0 of 3 ready)" in text
    assert "exceeded quota: machines\\u{1b}[2J" in text
    assert causes(why("empty", "-o", "json")) == [refused]
    assert len(causes(why("machineset/a", "-o", "json"))[0][1]) == 7


def test_a_missing_master_comes_first(aws_cluster, aws, kube, why):
    kube.create(machine_set("aws", "workers", ami=UNKNOWN_AMI)).check()
    masters = kube.create(manifests.control_plane_machine_set("aws")).check()
    for index in range(2):
        running(kube, aws, machine("aws", f"master-{index}", role="master"))
    degraded = {"type": "Degraded", "status": "True", "reason": "UnmanagedNodes"}
    degraded |= {"message": "Found 1 unmanaged node(s)", "lastTransitionTime": ago(hours=1)}
    kube.set_status(masters, {"conditions": [degraded]})
    run = why("-o", "json")
    assert causes(run) == [("set-error", ["cluster"]), ("spec-fault", ["workers"])]
    assert run.json()["causes"][0]["affects"][0]["replicas"] == {"ready": 2, "wanted": 3}


def test_refused_credentials_are_one_cause(aws_cluster, aws, aws_proxy, kube, why):
    workers = kube.create(machine_set("aws", "workers", replicas=2)).check()
    running(kube, aws, member_of(workers, machine("aws", "old")))
    waiting(kube, member_of(workers, machine("aws", "new")))
    aws_proxy.inject(faults.aws_error("AuthFailure", 401))
    run = why("-o", "json")
    assert causes(run) == [("credentials-refused", ["new", "workers", "old"])]
    assert names.AWS_SECRET in run.json()["causes"][0]["message"]
    (gap,) = run.json()["notExamined"]
    assert (gap["message"].startswith("Instances "), "old" in gap["objects"]) == (True, True)


def test_it_takes_the_names_that_kubectl_prints(aws_cluster, aws, kube, kubectl, why):
    workers = kube.create(machine_set("aws", "workers")).check()
    running(kube, aws, member_of(workers, machine("aws", "worker-1")), node="ip-10-0-0-1")
    kube.create(ref("Node", "by-hand")).check()
    plain = why("worker-1", "-o", "json")
    assert (plain.returncode, plain.json()["machine"]) == (0, "worker-1")
    for words in (["Machine/worker-1"], ["machines", "worker-1"], ["node/ip-10-0-0-1"]):
        assert why(*words, "-o", "json").stdout == plain.stdout
    printed = kubectl.run("get", "machines,machinesets,nodes", "-n", names.NAMESPACE, "-o", "name")
    everything = why(*printed.stdout.split(), "-o", "json")
    assert causes(everything) == [("node-not-ready", ["by-hand"])]
    assert everything.json()["examined"]["machineSets"] == 1
    for word, said in {
        "wokers": 'did you mean "workers"?',
        "machine/workers": "there is a MachineSet of that name",
        "node/ip-10-0-0-2": 'no Node "ip-10-0-0-2"; did you mean "ip-10-0-0-1"?',
        "machine.cluster.x-k8s.io/worker-1": 'no Machine "worker-1"',
    }.items():
        run = why(word)
        assert (run.returncode, said in run.stderr) == (2, True), run


def test_the_machine_with_the_nil_map_is_named_whatever_there_is_to_read(
    aws_cluster, kube, kubectl, pki, why
):
    kube.delete(waiting(kube, machine("aws", "bare"))).check()
    assert causes(why("-o", "json")) == [("no-annotations", ["bare"])]

    with Controllers(kube, pki) as controllers:
        controllers.crash("machine-controller", nil_map_panic("bare"))
        with controllers.inject(faults.status(500, "the kubelet is down")):
            blind = why("-o", "json").json()
        assert "probably panics" in blind["causes"][0]["message"]
        assert "machine controller's log" in blind["notExamined"][0]["message"]
        (cause,) = why("-o", "json").json()["causes"]
        assert (
            "It panics on the nil map of a Machine with no annotations: bare." in cause["message"]
        )

        other = klog("I", "bare: deleting machine") + "panic: runtime error: index out of range\n"
        for log in (other, klog("F", "cannot reach the API server")):
            controllers.crash("machine-controller", log)
            assert [id_ for id_, _ in causes(why("-o", "json"))] == [CRASH_LOOP, "no-annotations"]

    kubectl.run(*shlex.split(cause["next"])[1:])
    assert kube.get(ref("Machine", "bare"))["metadata"]["annotations"]


def test_a_lock_tells_who_leads(aws_cluster, kube, controllers, why):
    waiting(kube, machine("aws", "new"))
    nodes.StockConfigMapLock(kube, "aws").renew(15)
    assert causes(why("-o", "json")) == []
    old = kube.get(ref("ConfigMap", "cluster-api-provider-aws-leader"))
    notes = old["metadata"]["annotations"]
    notes |= {key: record.replace(ago()[:4], "2020") for key, record in notes.items()}
    kube.replace(old).check()
    assert causes(why("-o", "json")) == [("controller-leaderless", ["new"])]

    stock = f"{name(controllers.pod)}_0d9f6f0e-5f0b-4c57-9f6e-2b1d1f0c7a11"
    lock(kube, stock, ago(seconds=100))
    assert causes(why("-o", "json")) == []
    lock(kube, stock, ago(minutes=20))
    one = why("new", "-o", "json").json()["causes"]
    assert [cause["id"] for cause in one] == ["controller-leaderless", "controller"]
    assert "20m ago" in evidence(one[0])
    assert "Nothing else" not in one[1]["message"]


def test_our_actuator_may_be_the_one_in_charge(aws_cluster, kube, product, pki, why):
    actuator = product.daemon(
        names.RECONCILER, "--kubeconfig", kube.kubeconfig, "--actuator", "always"
    )
    wait_for("the Lease", lambda: actuator.metric("machineguard_actuator_active"))
    assert why().returncode == 0
    with Controllers(kube, pki) as controllers:
        controllers.crash("machine-controller", klog("F", "no such flag"))
        (cause,) = why("-o", "json").json()["causes"]
    assert "machineguard's actuator holds it" in evidence(cause)
    assert "no such flag" in evidence(cause)


def test_the_log_is_evidence_for_the_machine_that_it_names(aws_cluster, kube, controllers, why):
    for number in (1, 2, 10):
        waiting(kube, machine("aws", f"w-{number}"))
    error = "failed to create machine: Post https://me:hunter2@proxy.invalid: refused"
    controllers.logs["machine-controller"] = "x" * 100_000 + "\n"
    controllers.logs["machine-controller"] += "".join(klog("W", f"w-{n}: {error}") for n in (1, 2))
    run = why("-o", "json")
    assert causes(run) == [("cloud-error", ["w-1", "w-2"])]
    assert "proxy.invalid: refused" in run.stdout
    assert "hunter2" not in run.stdout

    controllers.logs["machine-controller"] = klog("E", "w-1: AuthFailure: status code: 401")
    assert causes(why("--offline", "-o", "json")) == [("credentials-refused", ["w-1"])]


def test_a_request_is_pending_for_a_node_with_no_machine(aws_cluster, kube, tmp_path, why):
    command = [find_tool("openssl"), "req", "-new", "-nodes", "-keyout", tmp_path / "key"]
    command += ["-newkey", "ed25519", "-subj", "/O=system:nodes/CN=system:node:by-hand"]
    pem = subprocess.run(command, check=True, capture_output=True).stdout
    request = {
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": "csr-8vn2x"},
        "spec": {
            "request": base64.b64encode(pem).decode(),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
        },
    }
    kube.as_user("system:node:by-hand").create(request).check()
    assert why().returncode == 0
    run = why("-o", "json", "--stuck-after", "0s")
    assert causes(run) == [("csr-pending", [])]
    assert "csr-8vn2x" in run.json()["causes"][0]["message"]
    assert run.json()["causes"][0]["next"].startswith("kubectl describe csr csr-8vn2x")


def test_our_own_webhook_is_unreachable(aws_guard, kube, api, why):
    workers = kube.create(machine_set("aws", "workers", replicas=0)).check()
    quiet = why()
    assert (quiet.returncode, quiet.stdout.splitlines()[0]) == (0, "Nothing is wrong.")
    kube.scale(workers, 1).check()
    aws_guard.kill()
    warn(kube, workers, "ReconcileError", kube.create(machine("aws")).message)
    run = why("-o", "json")
    assert causes(run) == [("webhook-unreachable", ["workers"])]
    assert "failurePolicy Fail" in run.json()["causes"][0]["message"]

    def patch_all(key, value):
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            for each in kube.items(kind):
                kube.patch(each, [{"op": "add", "path": f"/webhooks/0/{key}", "value": value}])

    patch_all("failurePolicy", "Ignore")
    wait_for("the policy", lambda: kube.scale(workers, 0).allowed)
    (cause,) = why("-o", "json").json()["causes"]
    assert (cause["affects"], "admitted unchecked" in cause["message"]) == ([], True)

    # A user who may not make a dry run. The front answers it, so no Service is ever called.
    patch_all("clientConfig", {"service": {"namespace": "default", "name": "guard"}})
    api.inject(faults.status(403, {"message": "forbidden"}), method="POST")
    (cause,) = why("-o", "json", kubeconfig=api.kubeconfig).json()["causes"]
    assert evidence(cause) == "Service default/guard: it has no ready endpoint"
    ready = {"metadata": {}, "items": [{"addressType": "IPv4", "endpoints": [{"addresses": []}]}]}
    api.inject(faults.status(200, ready), path="/endpointslices$")
    assert why(kubeconfig=api.kubeconfig).returncode == 0
