"""The images that moto starts with. RegisterImage drops the architecture, so they come by file."""

from typing import Any

from bed.support import Json

X86_64 = "ami-0a1b2c3d4e5f60718"
X86_64_NEWER = "ami-0a1b2c3d4e5f60719"
ARM64 = "ami-0b1b2c3d4e5f60001"
UEFI_ONLY = "ami-0b1b2c3d4e5f60002"
BIOS_ONLY = "ami-0b1b2c3d4e5f60003"
PENDING = "ami-0b1b2c3d4e5f60004"
FAILED = "ami-0b1b2c3d4e5f60005"
DISABLED = "ami-0b1b2c3d4e5f60006"
MISSING = "ami-0dead0000dead0000"  # well formed, and not in the list
CAPA_OWNER = "819546954734"  # whose AMIs CAPA searches by default


def _image(ami_id: str, name: str, **changes: Any) -> Json:
    return {
        "ami_id": ami_id,
        "name": name,
        "description": name,
        "owner_id": "123456789012",  # moto's own account, so that tests can change them
        "public": True,
        "virtualization_type": "hvm",
        "architecture": "x86_64",
        "state": "available",
        "root_device_type": "ebs",
        "root_device_name": "/dev/xvda",
        "boot_mode": "uefi-preferred",
        "creation_date": "2025-01-01T00:00:00.000Z",
        **changes,
    }


IMAGES = [
    _image(X86_64, "rhcos-4.18-x86_64"),
    _image(X86_64_NEWER, "rhcos-4.19-x86_64", creation_date="2025-06-01T00:00:00.000Z"),
    _image(ARM64, "rhcos-4.18-aarch64", architecture="arm64", boot_mode="uefi"),
    _image(UEFI_ONLY, "uefi-only", boot_mode="uefi"),
    _image(BIOS_ONLY, "bios-only", boot_mode="legacy-bios"),
    _image(PENDING, "pending", state="pending"),
    _image(FAILED, "failed", state="failed"),
    _image(DISABLED, "disabled", state="disabled"),
    _image("ami-0ca9a000000000001", "capa-ami-ubuntu-24.04-v1.34.1-1", owner_id=CAPA_OWNER),
    _image("ami-0ca9a000000000002", "capa-ami-flatcar-stable-v1.34.1-1", owner_id=CAPA_OWNER),
]
