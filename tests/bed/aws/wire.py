"""Reading and changing the requests and replies of EC2's query protocol."""

import dataclasses
import re
from collections.abc import Mapping
from urllib.parse import urlencode
from xml.etree import ElementTree as ET
from xml.etree.ElementTree import Element

from bed.proxy.faults import Request
from bed.web import Response


def members(params: Mapping[str, str], name: str) -> list[str]:
    """The values of `name.1`, `name.2` and so on."""
    return [value for key, value in params.items() if re.fullmatch(rf"{name}\.\d+", key)]


def structures(params: Mapping[str, str], name: str) -> dict[str, dict[str, str]]:
    """For each prefix such as `name.1`, the fields under it."""
    found: dict[str, dict[str, str]] = {}
    for key, value in params.items():
        if parts := re.fullmatch(rf"({name}\.\d+)\.(.+)", key):
            found.setdefault(parts[1], {})[parts[2]] = value
    return found


def with_params(request: Request, params: Mapping[str, str]) -> Request:
    return dataclasses.replace(request, body=urlencode(params).encode())


def take_filter(request: Request, name: str) -> tuple[Request, list[str] | None]:
    """The request without that filter, and the filter's values if it was there."""
    filters = list(structures(request.params, "Filter").values())
    taken = [members(fields, "Value") for fields in filters if fields["Name"] == name]
    if not taken:
        return request, None
    params = {key: value for key, value in request.params.items() if not key.startswith("Filter.")}
    for index, fields in enumerate((f for f in filters if f["Name"] != name), start=1):
        params |= {f"Filter.{index}.{key}": value for key, value in fields.items()}
    return with_params(request, params), taken[0]


def parse(response: Response) -> Element:
    return ET.fromstring(re.sub(r' xmlns="[^"]*"', "", response.text))


def reply(root: Element) -> Response:
    return Response(200, ET.tostring(root), [("Content-Type", "text/xml")])


def child(parent: Element, name: str) -> Element:
    """Added if it is missing."""
    found = parent.find(name)
    return ET.SubElement(parent, name) if found is None else found


def drop(parent: Element, *names: str) -> None:
    parent[:] = [element for element in parent if element.tag not in names]
