"""The real `openstack` command, started once and forked for each run, which saves seconds on each.

The cloud's own Python runs this file. It reads one request to a line, and answers in the same way.
"""

import contextlib
import gc
import importlib
import io
import json
import os
import sys
import tempfile
from typing import Any


def _run(shell: Any, request: dict[str, Any]) -> int:
    os.environ.clear()
    os.environ.update(request["env"])
    os.chdir(request["cwd"])
    # It works out where to look for files when it is imported.
    importlib.reload(importlib.import_module("openstack.config.loader"))
    try:
        return int(shell.main(request["words"]))
    except BaseException as error:
        print(repr(error))
        return 1


def main() -> None:
    shell = importlib.import_module("openstackclient.shell")
    with contextlib.redirect_stdout(io.StringIO()):
        shell.main(["help", "image", "list"])  # loads every plug-in and command
    gc.freeze()  # or each child would copy what the collector visits
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as output:
            if (child := os.fork()) == 0:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(output.fileno(), stream.fileno())
                status = _run(shell, json.loads(line))
                sys.stdout.flush()
                os._exit(status)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            output.seek(0)
            print(json.dumps({"status": status, "output": output.read()}), flush=True)


if __name__ == "__main__":
    main()
