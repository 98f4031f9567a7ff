"""Installs OpenStack from Debian 12's packages."""

import os
import platform
import subprocess
from pathlib import Path

from bed.support import BedError, UnavailableError

PYTHON = "/usr/bin/python3"  # the interpreter that the packages are for

# Only libraries and bare binaries: none of these ships an OpenStack or
# database daemon, or asks a debconf question.
PACKAGES = [
    "python3-keystone",
    "python3-glance",
    "python3-placement",
    "python3-neutron",
    "python3-nova",
    "python3-cinder",
    "python3-openstackclient",
    "python3-pymysql",
    "mariadb-server-core",
]


def missing_packages() -> list[str]:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    if (release.get("ID"), release.get("VERSION_ID")) != ("debian", "12"):
        raise UnavailableError("the OpenStack bed needs Debian 12")
    query = ["dpkg-query", "-W", "-f", "${Package}=${db:Status-Status} ", *PACKAGES]
    found = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    return [package for package in PACKAGES if f"{package}=installed" not in found]


def install() -> None:
    wanted = missing_packages()
    if not wanted:
        return
    if os.geteuid() != 0:
        raise UnavailableError("installing OpenStack needs root")

    # A dependency (open-iscsi) has a daemon; forbid dpkg to start any.
    policy = Path("/usr/sbin/policy-rc.d")
    policy_is_ours = not os.path.lexists(policy)
    if policy_is_ours:
        policy.write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)
    try:
        env = dict(os.environ, DEBIAN_FRONTEND="noninteractive")
        apt = ["apt-get", "-q", "-y", "-o", "DPkg::Lock::Timeout=600"]
        subprocess.run([*apt, "update"], env=env, check=True)
        subprocess.run([*apt, "install", "--no-install-recommends", *wanted], env=env, check=True)
    except subprocess.CalledProcessError as error:
        raise BedError(f"apt-get exited with status {error.returncode}") from None
    finally:
        if policy_is_ours:
            policy.unlink()
