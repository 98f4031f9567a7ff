"""Our actuator and the real provider can stand in for each other on AWS."""

import pytest

from bed import manifests, reconciling
from bed.aws import wire
from bed.aws.balancers import REFERENCES, Balancers
from bed.aws.cases import GROUPS
from bed.kube.openshift import set_cluster_version
from bed.proxy.faults import aws_error
from bed.stock.programs import MAPA
from bed.support import wait_for

pytestmark = [pytest.mark.needs(MAPA), pytest.mark.timeout(900)]

PATIENCE = 300


@pytest.fixture
def start(aws_cluster, product, stock):
    """Starts "ours" or "stock"."""
    set_cluster_version(aws_cluster, MAPA.release)
    flags = ("--actuator", "always", "--lease-namespace", "default")
    return lambda side: (
        stock.start(MAPA) if side == "stock" else reconciling.start(product, aws_cluster, *flags)
    )


def instances(aws):
    found = aws.ec2.describe_instances()["Reservations"]
    return {each["InstanceId"]: each["State"]["Name"] for one in found for each in one["Instances"]}


def record(kube, machine):
    """What a controller writes about an instance, once the Machine is Provisioned."""
    stored = kube.get(machine)
    status = stored.get("status", {})
    if status.get("phase") != "Provisioned" or not status.get("addresses"):
        return None
    return {
        "providerID": stored["spec"].get("providerID"),
        "labels": stored["metadata"]["labels"],
        "state": stored["metadata"]["annotations"].get("machine.openshift.io/instance-state"),
        "addresses": status["addresses"],
        "instance": [status["providerStatus"].get(key) for key in ("instanceId", "instanceState")],
    }


@pytest.mark.parametrize(("first", "second"), [("stock", "ours"), ("ours", "stock")])
def test_each_adopts_and_deletes_the_others_instance(first, second, start, aws, kube):
    balancers = Balancers(aws)
    # moto's VPC has no DHCP options, and without them the provider records no address.
    domains = [{"Key": "domain-name", "Values": ["corp.example"]}]
    options = aws.ec2.create_dhcp_options(DhcpConfigurations=domains)["DhcpOptions"]
    aws.ec2.associate_dhcp_options(DhcpOptionsId=options["DhcpOptionsId"], VpcId=aws.vpc_id)
    machine = manifests.machine("aws", loadBalancers=REFERENCES)
    launcher = start(first)
    kube.create(machine).check()
    written = wait_for("the launch", lambda: record(kube, machine), PATIENCE)
    wait_for("the registrations", lambda: len(balancers.targets()) == 2, PATIENCE)
    launcher.kill()
    instance_id = written["instance"][0]

    # As if it had stopped before it wrote anything down.
    kube.patch(machine, {"metadata": {"finalizers": None}}).check()
    kube.delete(machine).check()
    kube.create(machine).check()
    start(second)
    assert wait_for("the adoption", lambda: record(kube, machine), PATIENCE) == written
    assert instances(aws) == {instance_id: "running"}

    kube.delete(machine).check()
    wait_for("the deletion", lambda: not kube.exists(machine), PATIENCE)
    assert (instances(aws), balancers.targets()) == ({instance_id: "terminated"}, set())


def meaning(params):
    """A RunInstances request without its order, its repeats and what is EC2's default anyway."""
    defaults = {("NetworkInterface.1.DeleteOnTermination", "true"), ("KeyName", "")}
    groups = "NetworkInterface.1.SecurityGroupId"
    apart = ("ClientToken", "TagSpecification.", groups)
    return {
        **{k: v for k, v in params.items() if not k.startswith(apart) and (k, v) not in defaults},
        groups: set(wire.members(params, groups)),
        "tags": {
            each["ResourceType"]: {
                t["Key"]: t["Value"] for t in wire.structures(each, "Tag").values()
            }
            for each in wire.structures(params, "TagSpecification").values()
        },
    }


def test_both_send_the_same_launch_request(start, aws, aws_proxy, kube, product, subtests):
    cases = [case for group in GROUPS.values() for case in group(aws, aws_proxy)]
    # We allocate no hosts, and say so on the Machine.
    cases = [case for case in cases if not case.rule and case.title != "an allocated host"]
    guard = product.serve(register=False)
    machines = {
        case.machine["metadata"]["name"]: guard.mutate(case.machine).object for case in cases
    }
    # A refusal fails each Machine at once, so neither side finds an instance of the other's.
    aws_proxy.inject(aws_error("InvalidParameterValue"), action="RunInstances")

    def sent():
        requests = [meaning(call.params) for call in aws_proxy.calls(action="RunInstances")]
        by_name = {request["tags"]["instance"]["Name"]: request for request in requests}
        return by_name.keys() == machines.keys() and by_name

    def requests_of(side):
        aws_proxy.forget()
        for machine in machines.values():
            kube.create(machine).check()
        controller = start(side)
        requests = wait_for(f"a request for each spec from {side}", sent, PATIENCE)
        controller.kill()
        for machine in machines.values():
            kube.patch(machine, {"metadata": {"finalizers": None}}).check()
            kube.delete(machine).check()
        return requests

    theirs, ours = requests_of("stock"), requests_of("ours")
    for case, name in zip(cases, machines, strict=True):
        with subtests.test(case.title):
            assert ours[name] == theirs[name]
