"""A private CA and a serving certificate, made by the script in certs-dev."""

import base64
import ssl
import subprocess
from pathlib import Path

from bed.process import find_tool
from bed.support import REPOSITORY


class Pki:
    """Valid for localhost, 127.0.0.1 and `names`. Each folder has a CA of its own."""

    def __init__(self, folder: Path, *names: str) -> None:
        self.folder = folder
        self.ca, self.cert, self.key = (folder / f for f in ("ca.crt", "tls.crt", "tls.key"))
        self.issue(*names)

    def issue(self, *names: str) -> None:
        """Replace the serving certificate and key, keeping the CA."""
        find_tool("openssl")
        script = REPOSITORY / "certs-dev/generate"
        subprocess.run(
            [script, "--out", self.folder, *names], check=True, stdout=subprocess.DEVNULL
        )

    @property
    def ca_pem(self) -> str:
        return self.ca.read_text()

    @property
    def ca_base64(self) -> str:
        return base64.b64encode(self.ca.read_bytes()).decode()

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        return context
