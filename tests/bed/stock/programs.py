"""The stock programs, and where their binaries are."""

import os
from dataclasses import dataclass
from pathlib import Path

from bed.support import UnavailableError

CURRENT = "5.1.0"


@dataclass(frozen=True)
class Program:
    file: str  # its name in the folder of binaries
    commit: str
    release: str  # of OpenShift, as ClusterVersion gives it
    account: str = "machine-api-controllers"
    # Flags of listeners that it opens on every interface unless told otherwise.
    health_flag: str | None = "--health-addr"
    metrics_flag: str | None = "--metrics-bind-address"
    calls_aws: bool = False

    @property
    def is_current(self) -> bool:
        return self.release == CURRENT

    def binary(self) -> Path:
        folder = os.environ.get("MACHINEGUARD_STOCK_DIR")
        if not folder:
            raise UnavailableError("the stock controllers run only under `tests/run stock DIR`")
        if not (path := Path(folder, self.file)).is_file():
            raise UnavailableError(f"{path} is missing")
        return path


MAO = Program("machineset-controller", "95119612", CURRENT)
MAPO = Program("machine-api-provider-openstack", "6b30092b", CURRENT)
MAPA = Program("machine-api-provider-aws", "10718580", CURRENT, calls_aws=True)
CPMS = Program(
    "control-plane-machine-set-operator",
    "85f92f79",
    CURRENT,
    account="control-plane-machine-set-operator",
    health_flag="--health-probe-bind-address",
)
CAPO = Program("cluster-api-provider-openstack", "dcb7828f", "4.7.0")
CAPA = Program(
    "cluster-api-provider-aws",
    "2710ded1",
    "4.5.0",
    health_flag=None,
    metrics_flag=None,
    calls_aws=True,
)
