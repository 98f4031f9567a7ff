"""What Nova decides: flavors, placement, tags and metadata."""

from collections.abc import Iterator

from bed.openstack.cases.case import NO_SUCH_ID, Case, case
from bed.openstack.project import Project


def flavors(cloud: Project) -> Iterator[Case]:
    yield (
        case("no flavor", flavor="")
        .denied("flavor-missing", "flavor")
        .fails("Unable to find flavor")
    )
    for title, name, *phrases in (
        ("a misspelt name", "m1.smal", cloud.name, 'did you mean "m1.small"?'),
        ("another letter case", "M1.Large", 'did you mean "m1.large"?'),
        ("an id", cloud.flavor_id("m1.small"), "is an id", '"m1.small"'),
        ("private and not granted", cloud.flavor(granted=False)["name"]),
    ):
        unknown = case(title, flavor=name)
        yield unknown.denied("flavor-not-found", "flavor", name, *phrases).fails(
            "Unable to find flavor"
        )

    cloud.upload_image("hungry", min_disk=20, min_ram=2048)
    yield case("exactly the image's minimum", image="hungry", flavor="m1.small")
    yield (
        case("1 MiB short", image="hungry", flavor=cloud.flavor(ram=2047)["name"])
        .denied("flavor-too-small", "flavor", "2047 MiB", '"hungry" needs 2048')
        .fails("memory is too small")
    )
    shallow = cloud.flavor(disk=19)["name"]
    yield (
        case("1 GiB short", image="hungry", flavor=shallow)
        .denied("flavor-too-small", "flavor", "19 GiB", '"hungry" needs 20')
        .fails("disk is smaller")
    )
    volume = {"diskSize": 20, "sourceUUID": "hungry"}
    yield case("a small disk, unused beside a root volume", flavor=shallow, rootVolume=volume)
    yield (
        case("too little memory, with a root volume", flavor="m1.tiny", rootVolume=volume)
        .denied("flavor-too-small", "flavor", "512 MiB")
        .fails("memory is too small")
    )

    diskless = cloud.flavor(disk=0)["name"]
    yield case("no disk, with a root volume", flavor=diskless, rootVolume=volume)
    yield (
        case("no disk", flavor=diskless)
        .warned("flavor-has-no-disk", "flavor", diskless)
        .fails("Only volume-backed servers")
    )


def placement(cloud: Project) -> Iterator[Case]:
    cloud.key_pair("ops")
    group = cloud.server_group("infra")["id"]
    yield case(
        "a zone, a key pair and a group",
        availabilityZone="az1",
        keyName="ops",
        serverGroupID=group,
        serverGroupName="infra",
    )
    yield case("a group to be created, a key in capitals", serverGroupName="new", keyName="OPS")

    for zone, *phrases in (("AZ1", 'did you mean "az1"?'), ("az1:host",), ("internal",)):
        yield (
            case(f"the zone {zone}", availabilityZone=zone)
            .denied("zone-not-found", "availabilityZone", zone, cloud.name, *phrases)
            .fails("could not find compute availability zone")
        )
    yield (
        case("a misspelt key pair", keyName="opps")
        .denied("key-pair-not-found", "keyName", '"opps"', 'did you mean "ops"?')
        .fails("Invalid key_name")
    )
    yield (
        case("an unknown group id", serverGroupID=NO_SUCH_ID)
        .denied("server-group-unusable", "serverGroupID", NO_SUCH_ID)
        .fails("could not be found")
    )
    yield (
        case("a group id with another's name", serverGroupID=group, serverGroupName="other")
        .denied("server-group-unusable", "serverGroupName", '"other"', '"infra"')
        .fails("does not match defined name")
    )
    yield case("the longest name of a new group", serverGroupName="a b " + "é" * 251)
    for title, name, phrase, refusal in (
        ("a space after a group's name", "infra ", "white space", "invalid 'name'"),
        ("a tab in a group's name", "in\tfra", "control character", "invalid 'name'"),
        ("a group's name of 256 characters", "g" * 256, "255", "too long"),
    ):
        yield (
            case(title, serverGroupName=name)
            .denied("server-group-unusable", "serverGroupName", phrase)
            .fails(refusal)
        )
    twins = [cloud.server_group("twin")["id"] for _ in range(2)]
    yield (
        case("two groups of one name", serverGroupName="twin")
        .denied("server-group-unusable", "serverGroupName", *twins)
        .fails("2 server groups")
    )


def tags_and_metadata(_: Project) -> Iterator[Case]:
    def numbered(count: int) -> list[str]:
        return [f"n{number}" for number in range(count)]

    yield case(
        "every limit reached",
        tags=["é" * 60, "a b=c:d", *numbered(46)],
        serverMetadata={"k" * 255: "é" * 255, "a-Z_0:. 9": ""} | dict.fromkeys(numbered(126), "v"),
    )
    yield case("a repeated tag", tags=["twice", "twice"])

    for title, tags, field, phrase in (
        ("a tag of 61 characters", ["t" * 61], "tags[0]", "longer than 60"),
        ("a slash in a tag", ["fine", "team/payments"], "tags[1]", "slash"),
        ("a comma in a tag", ["a,b"], "tags[0]", "comma"),
        ("an empty tag", [""], "tags[0]", "empty"),
        ("51 tags with the provider's", numbered(49), "tags", "51 tags"),
        ("51 tags, counting a repeated one", [*numbered(48), "n0"], "tags", "51 tags"),
    ):
        yield (
            case(title, tags=tags)
            .denied("tag-invalid", field, phrase)
            .fails("Invalid input for field/attribute")
        )

    for title, key, value, shown in (
        ("a slash in a key", "example.com/team", "v", "example.com/team"),
        ("an accent in a key", "clé", "v", "clé"),
        ("an empty key", "", "v", ""),
        ("a key of 256 characters", "k" * 256, "v", "k" * 80 + "…"),
        ("a value of 256 characters", "note", "v" * 256, "note"),
    ):
        yield (
            case(title, serverMetadata={key: value})
            .denied("metadata-invalid", f"serverMetadata[{shown}]", "255")
            .fails("Invalid input for field/attribute")
        )
