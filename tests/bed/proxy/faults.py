"""What a proxy can do to a request.

A fault is any function of the request and of `forward`, which hands a request on to the later
rules and then to the real service. It returns the answer.
"""

import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, parse_qsl

from bed.web import Response, encode


@dataclass
class Request:
    service: str
    method: str
    path: str
    query_string: str
    headers: dict[str, str]  # names in lower case
    body: bytes = field(repr=False)
    time: float = field(default_factory=time.monotonic)
    status: int | None = None  # None while unanswered
    # Set when the rule that holds this request is removed.
    released: threading.Event = field(default_factory=threading.Event, repr=False)

    @property
    def query(self) -> dict[str, list[str]]:
        return parse_qs(self.query_string, keep_blank_values=True)

    @property
    def params(self) -> dict[str, str]:
        """The form fields of an AWS query-protocol call, such as `ImageId.1`."""
        if "x-www-form-urlencoded" not in self.headers.get("content-type", ""):
            return {}
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def action(self) -> str:
        return self.params.get("Action") or self.headers.get("x-amz-target", "").rpartition(".")[2]

    @property
    def aws_scope(self) -> tuple[str, str, str]:
        """The access key id, region and service that the request was signed with."""
        signed = re.search(
            r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/", self.headers.get("authorization", "")
        )
        return (signed[1], signed[2], signed[3]) if signed else ("", "", "")


Forward = Callable[[Request], Response]
Fault = Callable[[Request, Forward], Response]


class DropConnection(Exception):  # noqa: N818
    """Raised by a fault to reset the connection without an answer."""


@dataclass
class Truncated(Response):
    """Announces its whole length, sends `keep` bytes, and closes."""

    keep: int = 0


def delay(seconds: float) -> Fault:
    def fault(request: Request, forward: Forward) -> Response:
        request.released.wait(seconds)
        return forward(request)

    return fault


def hang() -> Fault:
    """No answer until the rule is removed; then a reset. The service never sees the request."""

    def fault(request: Request, _: Forward) -> Response:
        request.released.wait()
        raise DropConnection

    return fault


def reset(*, after_forwarding: bool = False) -> Fault:
    """With `after_forwarding`, the service acts and only its answer is lost."""

    def fault(request: Request, forward: Forward) -> Response:
        if after_forwarding:
            forward(request)
        raise DropConnection

    return fault


def status(code: int, body: Any = b"", headers: Mapping[str, str] | None = None) -> Fault:
    """A body that is neither bytes nor text is sent as JSON."""
    kind = {} if isinstance(body, bytes | str) else {"Content-Type": "application/json"}
    return lambda *_: Response(code, encode(body), list({**kind, **(headers or {})}.items()))


def aws_error(code: str, http_status: int = 400, message: str = "injected") -> Fault:
    """An error in the format of the service that was called: JSON, or one of two kinds of XML."""
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"

    def fault(request: Request, _: Forward) -> Response:
        if "x-amz-target" in request.headers:
            return Response(http_status, encode({"__type": code, "message": message}))
        body = f"<ErrorResponse>{error}<RequestId>bed</RequestId></ErrorResponse>"
        if request.aws_scope[2] == "ec2":
            body = f"<Response><Errors>{error}</Errors><RequestID>bed</RequestID></Response>"
        return Response(http_status, body.encode(), [("Content-Type", "text/xml")])

    return fault


def truncate(fraction: float = 0.5) -> Fault:
    def fault(request: Request, forward: Forward) -> Response:
        whole = forward(request)
        return Truncated(whole.status, whole.body, whole.headers, int(len(whole.body) * fraction))

    return fault


def edit_json(change: Callable[[Any], object]) -> Fault:
    """`change` alters the decoded body of a successful answer in place."""

    def fault(request: Request, forward: Forward) -> Response:
        response = forward(request)
        if response.ok:
            document = response.json()
            change(document)
            response.body = encode(document)
        return response

    return fault
