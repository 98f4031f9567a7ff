"""The actuator on AWS, with no more than the stock credentials' permissions."""

import base64
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import pytest

from bed import manifests, names, reconciling
from bed.aws import amis
from bed.aws.balancers import REFERENCES, Balancers
from bed.aws.moto import Moto
from bed.aws.real_ec2 import RealEc2
from bed.aws.replies import STOCK_ACTUATOR_ACTIONS, access_denied
from bed.aws.scene import CLUSTER_TAG, SIBLING, ZONE, Scene, is_write, provider_id
from bed.kube.client import Kube, ref
from bed.kube.openshift import make_live
from bed.launcher import Launcher
from bed.proxy.faults import DropConnection, Forward, Request, aws_error, reset
from bed.proxy.recorder import Proxy
from bed.support import Json, wait_for
from bed.web import Response

PATIENCE = 90
LAUNCH_WRITES = ["RunInstances", "RegisterInstancesWithLoadBalancer", *["RegisterTargets"] * 2]
DELETION_WRITES = [*["DeregisterTargets"] * 2, "TerminateInstances"]


def tags_of(resource: Json) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in resource["Tags"]}


class Lab:
    def __init__(self, kube: Kube, product: Launcher, proxy: Proxy, moto: Moto) -> None:
        self.kube, self.product, self.proxy, self.moto = kube, product, proxy, moto

    def start(self, *more: str) -> None:
        flags = ("--actuator", "always", "--lease-namespace", "default", *more)
        self.actuator = reconciling.start(self.product, self.kube, *flags)

    def restart(self) -> None:
        """Once it has been killed, and without waiting for its Leases to lapse."""
        wait_for("the kill", lambda: not self.actuator.running, PATIENCE)
        for namespace in (names.NAMESPACE, "default"):
            for lease in self.kube.items("Lease", namespace):
                self.kube.delete(lease).check()
        self.start()

    def kill_after_writing(self, request: Request, forward: Forward) -> Response:
        forward(request)
        self.actuator.kill()
        raise DropConnection

    def create(self, name: str | None = None, **changes: Any) -> Json:
        return self.kube.create(manifests.machine("aws", name, **changes)).check()

    def status(self, machine: Json) -> Json:
        return self.kube.get(machine).get("status", {})

    def provisioned(self, machine: Json) -> Json:
        """Its only instance, once the Machine shows that to be running."""

        def running() -> bool:
            status = self.status(machine)
            assert status.get("phase") != "Failed", status
            return status.get("providerStatus", {}).get("instanceState") == "running"

        wait_for("a running instance", running, PATIENCE)
        [instance] = self.instances(machine)
        assert self.status(machine)["providerStatus"]["instanceId"] == instance["InstanceId"]
        return instance

    def instances(self, machine: Json) -> list[Json]:
        named = [{"Name": "tag:Name", "Values": [machine["metadata"]["name"]]}]
        found = self.moto.ec2.describe_instances(Filters=named)["Reservations"]
        return [instance for reservation in found for instance in reservation["Instances"]]

    def await_gone(self, *machines: Json) -> None:
        wait_for("the deletion", lambda: not any(map(self.kube.exists, machines)), PATIENCE)

    def writes(self) -> list[str]:
        return [call.action for call in self.proxy.calls(is_write)]


@pytest.fixture
def lab(aws_cluster: Kube, aws: Moto, aws_proxy: Proxy, ec2: RealEc2, product: Launcher) -> Lab:
    ec2.slow_polls = 1
    aws_proxy.inject(access_denied(), lambda request: request.action not in STOCK_ACTUATOR_ACTIONS)
    return Lab(aws_cluster, product, aws_proxy, aws)


def test_a_machine_is_created_updated_in_place_and_deleted(
    lab: Lab, aws: Moto, aws_scene: Scene
) -> None:
    balancers = Balancers(aws)
    options = aws.ec2.create_dhcp_options(
        DhcpConfigurations=[{"Key": "domain-name", "Values": ["corp.example"]}]
    )["DhcpOptions"]
    aws.ec2.associate_dhcp_options(DhcpOptionsId=options["DhcpOptionsId"], VpcId=aws.vpc_id)
    before = aws_scene.left()
    machine = lab.create(
        keyName=names.AWS_KEY_PAIR,
        publicIp=False,
        tags=[{"name": "team", "value": "a"}, {"name": "Name", "value": "not-this"}],
        loadBalancers=REFERENCES,
        blockDevices=[
            {"ebs": {"volumeType": "gp3", "volumeSize": 120, "encrypted": True}},
            {"deviceName": "/dev/sdf", "ebs": {"volumeType": "gp2", "volumeSize": 30}},
        ],
    )
    lab.start()
    instance = lab.provisioned(machine)
    instance_id, address = instance["InstanceId"], instance["PrivateIpAddress"]

    tags = {"Name": machine["metadata"]["name"], CLUSTER_TAG: "owned", "team": "a"}
    assert tags_of(instance) == tags
    assert (instance["ImageId"], instance["InstanceType"]) == (amis.X86_64, "m6i.xlarge")
    assert (instance["SubnetId"], instance["KeyName"]) == (aws.subnets[ZONE], names.AWS_KEY_PAIR)
    assert instance["IamInstanceProfile"]["Arn"].endswith(names.aws_profile_name("worker"))
    groups = {group["GroupId"] for group in instance["NetworkInterfaces"][0]["Groups"]}
    assert groups == set(aws.security_groups.values())
    volumes = sorted(aws.ec2.describe_volumes()["Volumes"], key=lambda volume: volume["Size"])
    assert [(v["Size"], v["Encrypted"], tags_of(v)) for v in volumes] == [
        (30, False, tags),
        (120, True, tags),
    ]
    [launch] = lab.proxy.calls(action="RunInstances")
    assert base64.b64decode(launch.params["UserData"]).startswith(b'{"ignition"')
    assert launch.aws_scope[0] == names.AWS_SECRET_KEY_ID
    wait_for("registration", lambda: balancers.targets() == {instance_id, address})
    assert balancers.members() == {instance_id}

    stored = lab.kube.get(machine)
    assert stored["spec"]["providerID"] == provider_id(instance_id)
    assert stored["metadata"]["finalizers"] == [names.FINALIZER]
    assert stored["metadata"]["annotations"]["machine.openshift.io/instance-state"] == "running"
    labels = stored["metadata"]["labels"]
    assert [labels[f"machine.openshift.io/{k}"] for k in ("region", "zone", "instance-type")] == [
        names.AWS_REGION,
        ZONE,
        "m6i.xlarge",
    ]
    assert stored["status"]["phase"] == "Provisioned"
    host = instance["PrivateDnsName"]
    assert [(a["type"], a["address"]) for a in stored["status"]["addresses"]] == [
        ("InternalIP", address),
        ("InternalDNS", host),
        ("Hostname", host),
        ("InternalDNS", f"{host.partition('.')[0]}.corp.example"),
    ]

    edit = {"tags": [{"name": "team", "value": "b"}], "ami": {"id": amis.MISSING}}
    lab.kube.patch(machine, manifests.spec_patch(machine, **edit)).check()
    wait_for("the new tag", lambda: tags_of(lab.instances(machine)[0])["team"] == "b")
    assert lab.provisioned(machine)["InstanceId"] == instance_id

    lab.kube.delete(machine).check()
    lab.await_gone(machine)
    assert lab.instances(machine)[0]["State"]["Name"] == "terminated"
    assert lab.writes() == [*LAUNCH_WRITES, "CreateTags", *DELETION_WRITES]
    assert (aws_scene.left(), balancers.targets()) == (before, set())


@pytest.mark.parametrize(
    "lacking",
    [{"DescribeTargetHealth"}, {"DescribeTargetHealth", "DeregisterTargets"}],
    ids=["4.8", "4.7"],
)
def test_older_stock_credentials_join_a_load_balancer_and_delete(
    lab: Lab, aws: Moto, lacking: set[str]
) -> None:
    balancers = Balancers(aws)
    lab.proxy.inject(access_denied(), lambda request: request.action in lacking)
    machine = lab.create(loadBalancers=REFERENCES)
    lab.start()
    instance = lab.provisioned(machine)
    address = instance["PrivateIpAddress"]
    wait_for("registration", lambda: balancers.targets() == {instance["InstanceId"], address})

    lab.kube.delete(machine).check()
    lab.await_gone(machine)
    assert lab.instances(machine)[0]["State"]["Name"] == "terminated"
    assert (address in balancers.targets()) == ("DeregisterTargets" in lacking)


def test_filters_give_the_newest_ami_of_the_providers_own_search(lab: Lab) -> None:
    filters = [{"name": "image-id", "values": [amis.X86_64, amis.X86_64_NEWER]}]
    machine = lab.create(ami={"filters": filters})
    lab.start("--interval=1h")
    assert lab.provisioned(machine)["ImageId"] == amis.X86_64_NEWER
    searches = lab.proxy.calls(action="DescribeImages")
    assert searches
    assert not any("IncludeDisabled" in search.params for search in searches)


def test_a_parameter_is_passed_on_as_the_ami_with_the_tags_and_names_of_the_moment(
    lab: Lab, aws: Moto
) -> None:
    def resolve(request: Request, forward: Forward) -> Response:
        body = urlencode(request.params | {"ImageId": amis.X86_64})
        return forward(replace(request, body=body.encode()))

    lab.proxy.inject(resolve, action="RunInstances")
    no_domain = [{"Key": "domain-name-servers", "Values": ["10.0.0.2"]}]
    options = aws.ec2.create_dhcp_options(DhcpConfigurations=no_domain)["DhcpOptions"]
    aws.ec2.associate_dhcp_options(DhcpOptionsId=options["DhcpOptionsId"], VpcId=aws.vpc_id)
    lab.start("--interval=1s")
    tags = {"aws": {"resourceTags": [{"key": "added", "value": "later"}]}}
    lab.kube.set_status(ref("Infrastructure", "cluster"), {"platformStatus": tags})
    passes = reconciling.passes(lab.actuator, "audit")
    wait_for("two passes", lambda: reconciling.passes(lab.actuator, "audit") >= passes + 2)

    machine = lab.create(ami={"id": "resolve:ssm:/rhcos"}, blockDevices=manifests.DROP)
    host = lab.provisioned(machine)["PrivateDnsName"].partition(".")[0]
    [launch] = lab.proxy.calls(action="RunInstances")
    assert launch.params["ImageId"] == "resolve:ssm:/rhcos"
    assert "later" in launch.params.values()
    assert {"type": "InternalDNS", "address": host} in lab.status(machine)["addresses"]


def test_an_ami_without_a_subscription_fails_its_machine_in_ec2s_words(lab: Lab) -> None:
    refusal = aws_error("OptInRequired", 401, "accept terms and subscribe")
    lab.proxy.inject(refusal, action="RunInstances")
    machine = lab.create()
    lab.start()
    wait_for("the failure", lambda: lab.status(machine).get("phase") == "Failed", PATIENCE)
    assert "accept terms and subscribe" in lab.status(machine)["errorMessage"]
    assert lab.writes() == ["RunInstances"]


def test_a_recorded_instance_needs_no_search(lab: Lab, aws_scene: Scene) -> None:
    before = aws_scene.left()
    machine = make_live(lab.kube, lab.create("known"), aws_scene.instance("known"))
    lab.proxy.inject(
        aws_error("InternalError", 500),
        lambda request: "InstanceId.1" not in request.params,
        action="DescribeInstances",
    )
    lab.start("--interval=1h")
    wait_for("the zone label", lambda: ZONE in lab.kube.get(machine)["metadata"]["labels"].values())
    lab.kube.delete(machine).check()
    lab.await_gone(machine)
    assert aws_scene.left() == before


def test_passing_errors_give_neither_a_failure_nor_a_duplicate(lab: Lab, ec2: RealEc2) -> None:
    ec2.unseen_polls = 4
    faults = [
        aws_error("InsufficientInstanceCapacity", 500),
        aws_error("VcpuLimitExceeded"),
        aws_error("RequestLimitExceeded", 503),
        aws_error("InternalError", 500),
        reset(after_forwarding=True),
    ]
    machines = [lab.create() for _ in faults]
    rules = [
        lab.proxy.inject(
            fault,
            lambda request, uid=machine["metadata"]["uid"]: (
                uid in request.params.get("ClientToken", "")
            ),
            times=1,
        )
        for machine, fault in zip(machines, faults, strict=True)
    ]
    lab.start()
    for machine in machines:
        lab.provisioned(machine)
    assert all(rule.hits for rule in rules)


def test_an_edit_after_an_unrecorded_launch_gives_no_second_instance(
    lab: Lab, ec2: RealEc2
) -> None:
    ec2.unseen_polls = 1000
    lab.proxy.inject(lab.kill_after_writing, action="RunInstances", times=1)
    lab.start()
    machine = lab.create()
    wait_for("the launch", lambda: lab.instances(machine))
    lab.kube.patch(machine, manifests.spec_patch(machine, instanceType="m6i.large")).check()
    lab.restart()
    wait_for("the token's refusal", lambda: lab.proxy.calls(lambda call: call.status == 400))
    ec2.settle()
    assert lab.provisioned(machine)["InstanceType"] == "m6i.xlarge"


def test_a_token_that_a_refused_launch_used_up_is_replaced(lab: Lab) -> None:
    machine = lab.create()
    first = f"{machine['metadata']['uid']}_{names.NAMESPACE}"
    lab.proxy.inject(
        aws_error("IdempotentParameterMismatch"),
        lambda request: request.params.get("ClientToken") == first,
    )
    lab.start("--instance-grace", "3s")
    lab.provisioned(machine)
    annotations = lab.kube.get(machine)["metadata"]["annotations"]
    assert annotations["machineguard.io/spent-launch-tokens"] == "1"


def test_an_unrecorded_instance_that_has_ended_fails_its_machine(lab: Lab) -> None:
    lab.proxy.inject(lab.kill_after_writing, action="RunInstances", times=1)
    lab.start()
    machine = lab.create()
    [instance] = wait_for("the launch", lambda: lab.instances(machine))
    wait_for("the kill", lambda: not lab.actuator.running, PATIENCE)
    lab.moto.ec2.terminate_instances(InstanceIds=[instance["InstanceId"]])
    lab.restart()
    wait_for("the failure", lambda: lab.status(machine).get("phase") == "Failed", PATIENCE)
    assert lab.status(machine)["errorMessage"] == "can't find created instance"
    assert len(lab.instances(machine)) == 1


def test_a_machine_deleted_before_its_instance_is_listed_leaves_nothing(
    lab: Lab, ec2: RealEc2, aws_scene: Scene
) -> None:
    before = aws_scene.left()
    ec2.unseen_polls = 1000
    lab.proxy.inject(lab.kill_after_writing, action="RunInstances", times=1)
    lab.start()
    machine = lab.create()
    wait_for("the launch", lambda: lab.instances(machine))
    # As if the launch had succeeded only after a long shortage of capacity.
    long_ago = {"lastTransitionTime": "2020-01-01T00:00:00Z"}
    conditions = [condition | long_ago for condition in lab.status(machine)["conditions"]]
    lab.kube.set_status(machine, {"conditions": conditions})
    lab.kube.delete(machine).check()
    lab.restart()
    lab.proxy.forget()

    def has_looked_again() -> bool:
        assert lab.kube.exists(machine)
        return len(lab.proxy.calls(action="DescribeInstances")) > 4

    wait_for("several empty listings", has_looked_again)
    ec2.settle()
    lab.await_gone(machine)
    assert aws_scene.left() == before


def test_a_bad_spec_fails_and_an_unsupported_one_waits(lab: Lab) -> None:
    invalid = {
        "ami.id": lab.create(ami={"id": amis.MISSING}),
        "subnet": lab.create(subnet=manifests.by_name_tag("nowhere")),
        "securityGroups": lab.create(securityGroups=[]),
        "InvalidKeyPair.NotFound": lab.create(keyName="nobody"),
    }
    host = {"affinity": "DedicatedHost", "dedicatedHost": {"allocationStrategy": "Dynamic"}}
    unsupported = {
        "allocationStrategy": lab.create(placement={"region": names.AWS_REGION, "host": host}),
        "enclaveOptions": lab.create(enclaveOptions={"enabled": True}),
    }
    lab.start()
    for cause, machine in invalid.items():
        wait_for(cause, lambda m=machine: lab.status(m).get("phase") == "Failed")
        assert cause in lab.status(machine)["errorMessage"]
    for field, machine in unsupported.items():
        wait_for(field, lambda m=machine, f=field: f in str(lab.status(m).get("conditions")))
        assert lab.status(machine)["phase"] == "Provisioning"
    assert lab.moto.ec2.describe_instances()["Reservations"] == []


def test_deletion_needs_only_ids_and_spares_what_is_not_the_machine_s(
    lab: Lab, ec2: RealEc2, aws_scene: Scene
) -> None:
    aws_scene.instance("no-status", SIBLING)
    aws_scene.instance("no-status-2")
    aws_scene.instance("no-label")
    anothers = aws_scene.instance("another")
    spared = aws_scene.left()

    nonsense = {"ami": "none", "subnet": 7, "loadBalancers": REFERENCES, "unknown": True}
    invalid = lab.create("invalid", **nonsense)
    make_live(lab.kube, invalid, aws_scene.instance("renamed", {}))
    doubled = lab.create("doubled")
    make_live(lab.kube, doubled, aws_scene.instance("doubled"))
    aws_scene.instance("doubled")
    terminated, gone = lab.create("terminated"), aws_scene.instance("terminated")
    make_live(lab.kube, terminated, gone)
    ec2.client.terminate_instances(InstanceIds=[gone])
    ec2.settle()
    unlabelled = lab.create("no-label")
    make_live(lab.kube, unlabelled)
    lab.kube.patch(unlabelled, {"metadata": {"labels": {names.CLUSTER_LABEL: ""}}}).check()
    copied = lab.create("copied")
    make_live(lab.kube, copied)
    lab.kube.patch(copied, {"spec": {"providerID": provider_id(anothers)}}).check()
    lab.kube.set_status(copied, {"providerStatus": None})
    bare = lab.create("no-status")
    lab.kube.patch(bare, {"metadata": {"finalizers": [names.FINALIZER]}}).check()
    aws_scene.instance("no-status")

    machines = [invalid, doubled, terminated, unlabelled, copied, bare]
    for machine in machines:
        lab.kube.delete(machine).check()
    lab.start()
    lab.await_gone(*machines)
    assert aws_scene.left() == spared
    assert lab.writes() == ["TerminateInstances"] * 4


def test_a_host_that_the_stock_provider_allocated_is_released_after_its_instance(
    lab: Lab, aws: Moto, aws_scene: Scene
) -> None:
    hosts = aws.ec2.allocate_hosts(AvailabilityZone=ZONE, InstanceType="m5.large", Quantity=1)
    [host] = hosts["HostIds"]
    machine = make_live(lab.kube, lab.create("hosted"), aws_scene.instance("hosted"))
    lab.kube.set_status(machine, {"providerStatus": {"dedicatedHost": {"id": host}}})
    lab.kube.delete(machine).check()
    lab.start()
    lab.await_gone(machine)
    assert lab.writes() == ["TerminateInstances", "ReleaseHosts"]
    assert aws.ec2.describe_hosts(HostIds=[host])["Hosts"][0]["State"] == "released"


def test_a_kill_after_each_write_gives_one_instance_and_leaves_nothing(
    lab: Lab, aws: Moto, aws_scene: Scene
) -> None:
    balancers = Balancers(aws)
    before = aws_scene.left()
    lab.start()
    lab.proxy.inject(lab.kill_after_writing, is_write)

    machine = lab.create(loadBalancers=REFERENCES)
    for _ in LAUNCH_WRITES:
        lab.restart()
    instance = lab.provisioned(machine)
    assert balancers.targets() == {instance["InstanceId"], instance["PrivateIpAddress"]}

    lab.kube.delete(machine).check()
    for _ in DELETION_WRITES:
        lab.restart()
    lab.await_gone(machine)
    assert lab.writes() == LAUNCH_WRITES + DELETION_WRITES
    assert (aws_scene.left(), balancers.targets()) == (before, set())
