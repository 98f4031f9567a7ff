"""AMIs, and the instance types that suit them."""

from collections.abc import Iterator

from bed.aws import amis, replies
from bed.aws.cases.case import case
from bed.aws.moto import Moto
from bed.case import Case
from bed.manifests import DROP
from bed.proxy.recorder import Proxy


def _booting(title: str, ami_id: str, **changes: object) -> Case:
    return case(title, ami={"id": ami_id}, **changes).sends(f"ImageId={ami_id}")


def cases(_: Moto, proxy: Proxy) -> Iterator[Case]:
    for ami_id, fields in (
        (amis.BIOS_ONLY, {"enaSupport": "false"}),
        (amis.X86_64_NEWER, {"deprecationTime": "2021-03-04T00:00:00.000Z"}),
        (amis.UEFI_ONLY, {"deprecationTime": "2999-03-04T00:00:00.000Z"}),
    ):
        proxy.inject(replies.image_with(ami_id, **fields), action="DescribeImages")
    yield from _references()
    yield from _states()
    yield from _pairs()


def _references() -> Iterator[Case]:
    yield case("as the installer writes it")
    yield case("no AMI", ami=DROP).denied("ami-missing", "ami").fails("need to be specified")
    yield case("an empty id", ami={"id": ""}).denied("ami-missing", "ami").fails("AMI")
    yield _booting("a name for an id", "rhcos").denied("ami-id-malformed", "ami.id").fails("rhcos")
    missing = f'"{amis.MISSING}" does not exist in region us-east-1'
    for title, changes in (("missing", {}), ("missing, no volumes", {"blockDevices": DROP})):
        yield (
            _booting(title, amis.MISSING, **changes)
            .denied("ami-not-found", "ami.id", missing)
            .fails("does not exist")
        )
    filters = [{"name": "name", "values": ["rhcos-4.18-x86_64"]}]
    yield (
        case("filters", ami={"filters": filters})
        .denied("ami-missing", "ami")
        .also_warned("reference-ignored", "ami.filters")
    )
    yield (
        case(
            "an ARN beside the id", ami={"id": amis.X86_64, "arn": "arn:aws:ec2:::image/a"}
        ).warned("reference-ignored", "ami.arn")
    )


def _states() -> Iterator[Case]:
    states = {"pending": amis.PENDING, "failed": amis.FAILED, "disabled": amis.DISABLED}
    for state, ami_id in states.items():
        yield _booting(state, ami_id).denied("ami-not-available", "ami.id", f"is {state}")
    yield _booting("deprecated", amis.X86_64_NEWER).warned(
        "ami-deprecated", "ami.id", "since 2021-03-04"
    )
    yield _booting("to be deprecated", amis.UEFI_ONLY)


def _pairs() -> Iterator[Case]:
    yield _booting("arm64 on x86", amis.ARM64).denied(
        "architecture-mismatch", "instanceType", "x86_64", "arm64"
    )
    yield _booting("arm64 on arm64", amis.ARM64, instanceType="m6g.large")
    yield _booting("UEFI on a type without it", amis.UEFI_ONLY, instanceType="t2.large").denied(
        "boot-mode-mismatch", "instanceType"
    )
    yield _booting("no ENA driver", amis.BIOS_ONLY).denied("ena-unsupported", "ami.id")
    yield _booting("no ENA driver, and no need", amis.BIOS_ONLY, instanceType="t2.large")
