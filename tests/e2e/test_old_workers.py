"""`check` and the audit on Machines that were launched from an image that is gone by now."""

from bed.kube.openshift import make_live
from bed.manifests import MACHINE_SPEC, machine, machine_set
from bed.reconciling import once

GONE = ("aws-ami-not-found", f"{MACHINE_SPEC}.ami.id")


def test_only_a_running_worker_of_a_mended_set_is_let_off(aws_cluster, aws, product):
    mended = aws_cluster.create(machine_set("aws", "mended")).check()
    owner = {key: mended[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owner |= {key: mended["metadata"][key] for key in ("name", "uid")}

    def add(name, owners, role="worker", running=True):
        old = machine("aws", name, role=role, ami={"id": "ami-00000000000000000"})
        old["metadata"]["ownerReferences"] = owners
        stored = aws_cluster.create(old).check()
        if running:
            make_live(aws_cluster, stored, aws.launch_machine(machine("aws"))["InstanceId"])

    def check():
        run = product.run("check", "-o", "json", "--kubeconfig", aws_cluster.kubeconfig)
        return run.returncode, *(
            {
                (it["object"]["name"], it["action"])
                for it in run.json()[key]
                if (it["rule"], it["field"]) == GONE
            }
            for key in ("findings", "audited")
        )

    add("old", [owner])
    assert check() == (0, set(), {("old", "audit")})

    add("alone", [])
    add("master", [owner], role="master")
    add("pending", [owner], running=False)
    denied = {(name, "deny") for name in ("alone", "master", "pending")}
    assert check() == (1, denied, {("old", "audit")})

    assert once(product, aws_cluster).returncode == 0
    warnings = [it for it in aws_cluster.items("Event") if it["type"] == "Warning"]
    reported = {it["involvedObject"]["name"] for it in warnings if GONE[0] in it["message"]}
    assert reported == {name for name, _ in denied}
