"""The instance's type, credentials, tags and options."""

from collections.abc import Iterator

from bed import names
from bed.aws.cases.case import ZONE_A, case
from bed.aws.moto import Moto
from bed.case import Case
from bed.manifests import DROP
from bed.proxy.recorder import Proxy


def types(aws: Moto, _: Proxy) -> Iterator[Case]:
    yield (
        case("misspelt", instanceType="m6i.xlarg")
        .denied(
            "instance-type-not-found",
            "instanceType",
            '"m6i.xlarg" does not exist in region us-east-1',
            '"m6i.xlarge"',
        )
        .fails("m6i.xlarg")
    )
    old_zone = "us-east-1e"
    aws.subnet(names.aws_subnet_name(old_zone), old_zone, "10.0.9.0/24")
    only = f"not offered in {old_zone}, only in {ZONE_A}"
    yield (
        case("not offered in the zone", zone=old_zone)
        .denied("instance-type-not-offered", "instanceType", only)
        .sends(f"Placement.AvailabilityZone={old_zone}")
    )
    yield case("offered in an old zone", zone=old_zone, instanceType="t2.large")
    yield (
        case("EFA on a type without it", networkInterfaceType="EFA")
        .denied("efa-unsupported", "networkInterfaceType")
        .sends("InterfaceType=efa")
    )
    yield case("EFA", networkInterfaceType="EFA", instanceType="c5n.18xlarge")


def access(*_: object) -> Iterator[Case]:
    yield case("a key pair", keyName=names.AWS_KEY_PAIR)
    yield case("an empty key name", keyName="")
    yield (
        case("a misspelt key pair", keyName=f"{names.AWS_KEY_PAIR}s")
        .denied("key-pair-not-found", "keyName", f'"{names.AWS_KEY_PAIR}"')
        .fails("keypair")
    )
    yield (
        case("a missing profile", iamInstanceProfile={"id": "nobody"})
        .denied("instance-profile-not-found", "iamInstanceProfile.id")
        .fails("nobody")
    )
    yield case("no profile", iamInstanceProfile=DROP).warned(
        "instance-profile-missing", "iamInstanceProfile"
    )
    yield case("a profile by ARN", iamInstanceProfile={"arn": "arn:aws:iam::1:a/b"}).warned(
        "reference-ignored", "iamInstanceProfile.arn"
    )
    yield case("the Secrets left to our defaults", credentialsSecret=DROP, userDataSecret=DROP)
    yield (
        case("missing user data", userDataSecret={"name": "nobody"})
        .warned("user-data-secret-not-found", "userDataSecret")
        .fails("not found")
    )
    yield (
        case("missing credentials", credentialsSecret={"name": "nobody"})
        .warned("credentials-secret-not-found", "credentialsSecret")
        .fails("not found")
    )


def _tagged(title: str, *pairs: tuple[str, object]) -> Case:
    return case(title, tags=[{"name": name, "value": value} for name, value in pairs])


def tags(*_: object) -> Iterator[Case]:
    yield case("none", tags=DROP)
    yield _tagged("the longest", ("k" * 128, "v" * 256))
    yield _tagged("an empty value", ("team", ""))
    yield _tagged("the most", *((f"n{number}", "v") for number in range(48)))
    yield (
        _tagged("one too many", *((f"n{number}", "v") for number in range(49)))
        .denied("tag-invalid", "tags", "51 tags")
        .fails("maximum number of Tags")
    )
    for title, name in (("no name", ""), ("a long name", "k" * 129), ("AWS's prefix", "aws:team")):
        yield (
            _tagged(title, (name, "v"))
            .denied("tag-invalid", "tags[0].name")
            .sends(f"Tag.1.Key={name}")
        )
    yield (
        _tagged("a long value", ("team", "v" * 257))
        .denied("tag-invalid", "tags[0].value")
        .sends(f"Tag.1.Value={'v' * 257}")
    )
    yield _tagged("twice", ("team", "a"), ("team", "b")).warned("tag-duplicated", "tags")
    yield _tagged("a Name", ("Name", "mine")).warned("tag-reserved", "tags[0].name")
    yield _tagged("a number", ("centre", 4711)).warned(
        "provider-spec-unquoted-value", "tags[0].value"
    )


def options(*_: object) -> Iterator[Case]:
    yield case("a public address", publicIp=True)
    yield case("ENA", networkInterfaceType="ENA")
    yield (
        case("an unknown kind of interface", networkInterfaceType="ena")
        .denied("enum-value-invalid", "networkInterfaceType")
        .fails("invalid value for networkInterfaceType")
    )
    yield case("IMDSv2", metadataServiceOptions={"authentication": "Required"})
    yield case(
        "IMDSv2 in lower case", metadataServiceOptions={"authentication": "required"}
    ).denied("enum-value-invalid", "metadataServiceOptions.authentication")
    yield case("no confidential computing", cpuOptions={"confidentialCompute": "Disabled"})
    yield case("empty CPU options", cpuOptions={}).denied("cpu-options-empty", "cpuOptions")
    yield case("an unknown key", spotMarketOption={}).warned(
        "provider-spec-unknown-key", "spotMarketOption"
    )
    yield case("a key in another letter case", keyname=names.AWS_KEY_PAIR)
    yield (
        case("a quoted boolean", publicIp="true")
        .denied("provider-spec-malformed", "publicIp")
        .fails("cannot unmarshal")
    )
