"""Where one cloud keeps its files and listens."""

from pathlib import Path

from bed.support import HOST

REGION = "RegionOne"
START_TIMEOUT = 600  # seconds; generous, for a busy machine

# name: (offset from the base port, catalog type, path in the catalog)
SERVICES = {
    "keystone": (0, "identity", "/v3"),
    "glance": (1, "image", ""),
    "placement": (2, "placement", ""),
    "neutron": (3, "network", ""),
    "nova": (4, "compute", "/v2.1"),
    "cinder": (5, "volumev3", "/v3/%(project_id)s"),
}
DATABASE_OFFSET = 6
DATABASES = [*SERVICES, "nova_api", "nova_cell0"]
PORT_COUNT = DATABASE_OFFSET + 1

# user name, password, project
Account = tuple[str, str, str]
ADMIN: Account = ("admin", "admin-password", "admin")

# hypervisor: availability zone. Cinder has the zone "nova" only.
HYPERVISORS = {"host0": "nova", "host1": "az1"}


class Bed:
    MARKER = ".openstack-bed"  # says that `up` may wipe the folder, and holds the base port
    FOLDERS = ("etc", "log", "run", "state")

    def __init__(self, folder: Path | str, base_port: int) -> None:
        self.dir = Path(folder).resolve()
        self.base_port = base_port
        self.etc, self.log, self.run, self.state = (self.dir / f for f in self.FOLDERS)

    @classmethod
    def existing(cls, folder: Path | str) -> "Bed":
        return cls(folder, int((Path(folder) / cls.MARKER).read_text()))

    def port(self, name: str) -> int:
        return self.base_port + (DATABASE_OFFSET if name == "mysql" else SERVICES[name][0])

    def root(self, name: str) -> str:
        return f"http://{HOST}:{self.port(name)}"

    def endpoint(self, name: str) -> str:
        return self.root(name) + SERVICES[name][2]

    def database(self, name: str) -> str:
        return f"mysql+pymysql://root@{HOST}:{self.port('mysql')}/{name}?charset=utf8"

    def conf(self, name: str) -> str:
        return str(self.etc / f"{name}.conf")
