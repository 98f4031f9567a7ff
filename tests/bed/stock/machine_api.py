"""The stock webhook and the MachineSet controller, which are one program."""

from bed import ports
from bed.kube import optional
from bed.kube.client import Kube
from bed.kube.webhooks import Webhooks, rule
from bed.pki import Pki
from bed.stock.launcher import Stock
from bed.stock.programs import MAO
from bed.support import HOST, Json, wait_for
from bed.web import fetch

_ROUTES = {"mutate": ("default", ["CREATE"]), "validate": ("validation", ["CREATE", "UPDATE"])}


class StockWebhooks(Webhooks):
    """As OpenShift registers them, but failing closed."""

    prefix = "machine-api"

    def register_first(self) -> None:
        """Under a name that sorts before the product's."""
        self.prefix = "0-machine-api"
        try:
            self.register()
        finally:
            del self.prefix

    def _hooks(self, route: str) -> list[Json]:
        purpose, operations = _ROUTES[route]
        return [
            self._hook(
                f"{purpose}.{kind}.machine.openshift.io",
                f"{self.url}/{route}-machine-openshift-io-v1beta1-{kind}",
                [rule(f"{kind}s", *operations)],
            )
            for kind in ("machine", "machineset")
        ]


def start(stock: Stock, pki: Pki, *flags: object) -> StockWebhooks:
    """It reads the Infrastructure once, so that must be set. The webhooks are not registered."""
    _furnish(stock.kube)
    port = ports.reserve()
    controller = stock.start(
        MAO,
        f"--webhook-port={port}",
        f"--webhook-cert-dir={pki.folder}",
        "--tls-min-version=VersionTLS12",  # in place of the APIServer's profile
        *flags,
    )
    webhooks = StockWebhooks(stock.kube, f"https://{HOST}:{port}", pki, timeout=10)

    def answers() -> bool:
        try:
            return bool(fetch("GET", webhooks.url, ca=pki.ca).status)
        except OSError:
            return False

    wait_for("the stock webhook", answers, 120)
    controller.require_loopback()
    stock.undo.callback(webhooks.remove)
    return webhooks


def _furnish(kube: Kube) -> None:
    optional.install(kube, "DNS")
    kube.create(optional.manifest("DNS", "cluster", "")).check()
