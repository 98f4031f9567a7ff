"""Runs moto as its own server does: `python -m bed.aws.moto_server PORT`.

moto takes seconds to write out a whole catalogue, which never changes, so that answer is kept.
"""

import gc
import io
import re
import sys
from urllib.parse import parse_qsl

from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    MotoRequestHandler,
    create_backend_app,
)
from werkzeug import Request, Response, run_simple

from bed.support import HOST, YOUNG_OBJECTS

CATALOGUES = ("DescribeInstanceTypes", "DescribeInstanceTypeOfferings", "DescribeSpotPriceHistory")
WHOLE_CATALOGUE_BYTES = 500_000

_moto = DomainDispatcherApplication(create_backend_app)
_kept: dict[object, Response] = {}


def _application(environ, start_response):
    request = Request(environ, populate_request=False)
    body = request.get_data()
    environ["wsgi.input"] = io.BytesIO(body)
    params = dict(parse_qsl(body.decode(errors="replace")))
    if params.get("Action") not in CATALOGUES:
        return _moto(environ, start_response)

    params.pop("StartTime", None)  # moto ignores it
    region = re.findall(r"/([^/]+)/ec2/aws4_request", request.headers.get("Authorization", ""))
    key = (*region, *params.items())
    response = _kept.get(key) or Response.from_app(_moto, environ, buffered=True)
    if len(response.get_data()) > WHOLE_CATALOGUE_BYTES:
        _kept[key] = response
    return response(environ, start_response)


if __name__ == "__main__":
    gc.set_threshold(YOUNG_OBJECTS)
    port = int(sys.argv[1])
    run_simple(HOST, port, _application, threaded=True, request_handler=MotoRequestHandler)
