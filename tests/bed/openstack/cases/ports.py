"""Entries of `ports`."""

from collections.abc import Iterator
from typing import Any

from bed.openstack.cases.case import NO_SUCH_ID, Case, case
from bed.openstack.project import Project
from bed.support import Json


def cases(cloud: Project) -> Iterator[Case]:
    network = cloud.seeded["networks"]["machines"]
    subnet = cloud.seeded["subnets"]["machines-subnet"]

    def port(**fields: Any) -> Json:
        return {"networkID": network} | fields

    def ports(title: str, *entries: Json) -> Case:
        return case(title, networks=[], ports=list(entries))

    def fixed(address: str) -> Json:
        return port(fixedIPs=[{"subnetID": subnet, "ipAddress": address}])

    def pair(address: str, **fields: Any) -> Json:
        return port(allowedAddressPairs=[{"ipAddress": address}], **fields)

    yield ports(
        "a fixed address, and a subnet alone",
        fixed("10.0.255.254"),
        {"fixedIPs": [{"subnetID": subnet}]},
    )
    yield ports(
        "MAC addresses in other spellings, and a trunk",
        port(macAddress="FA-16-3E-00-00-01", trunk=True),
        port(macAddress="fa16.3e00.0002"),
        port(macAddress="fa:16:3e:0:0:3"),
    )
    yield ports(
        "a range as a pair, and a bad pair that is never sent",
        pair("10.0.8.0/24"),
        pair("nonsense", portSecurity=False),
    )

    yield ports("an empty entry", {}).denied("network-missing", "ports[0]").fails("panic")
    yield (
        ports("an unknown network", {"networkID": NO_SUCH_ID})
        .denied("network-not-found", "ports[0].networkID", NO_SUCH_ID)
        .fails("NetworkNotFound")
    )
    yield (
        ports("an unknown subnet", port(fixedIPs=[{"subnetID": NO_SUCH_ID}]))
        .denied("subnet-not-found", "ports[0].fixedIPs[0]", NO_SUCH_ID)
        .fails("SubnetNotFound")
    )
    yield (
        ports("one suffix twice", port(nameSuffix="a"), port(nameSuffix="a"))
        .denied("port-invalid", "ports[1].nameSuffix", "twice")
        .fails("specified twice")
    )
    for address in ("10.1.0.0", "9.255.255.255", "fd00::1"):
        yield (
            ports(f"{address}, outside its subnet", fixed(address))
            .denied("address-outside-subnet", "ports[0].fixedIPs[0].ipAddress", "10.0.0.0/16")
            .fails("not a valid IP for the specified subnet")
        )
    pair_address = "allowedAddressPairs[0].ipAddress"
    for title, entry, field, refusal in (
        ("a short MAC address", port(macAddress="fa:16:3e:00:00"), "macAddress", "valid MAC"),
        ("an octet of 256", fixed("10.0.0.256"), "fixedIPs[0].ipAddress", "valid IP"),
        ("a range as an address", fixed("10.0.7.0/24"), "fixedIPs[0].ipAddress", "valid IP"),
        ("a prefix of 33 bits", pair("10.0.0.0/33"), pair_address, "valid IP subnet"),
        ("a pair without an address", pair(""), pair_address, "ip_address"),
    ):
        yield ports(title, entry).denied("port-invalid", f"ports[0].{field}").fails(refusal)
