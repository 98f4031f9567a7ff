"""The configuration file of each service."""

import base64
import json
import os
from pathlib import Path

from bed.openstack.layout import ADMIN, REGION, Bed
from bed.support import HOST, Json


def write_ini(path: Path | str, *layers: Json) -> None:
    """Write {section: {option: value}} layers as one file; later layers win."""
    merged: Json = {}
    for layer in layers:
        for section, options in layer.items():
            merged.setdefault(section, {}).update(options)
    with open(path, "w") as out:
        for section, options in merged.items():
            out.write(f"[{section}]\n")
            out.writelines(f"{key} = {value}\n" for key, value in options.items())
            out.write("\n")


def write_configuration(bed: Bed) -> None:
    """Write every service's configuration. API-visible defaults stay upstream's."""
    user, password, project = ADMIN
    credentials = {
        "auth_type": "password",
        "auth_url": bed.endpoint("keystone"),
        "username": user,
        "password": password,
        "project_name": project,
        "user_domain_id": "default",
        "project_domain_id": "default",
        "region_name": REGION,
    }
    # Cinder lets only a service, not a user, detach a server's volume.
    service_user = dict(credentials, send_service_user_token=True)

    def configure(name: str, own: Json) -> None:
        state = bed.state / name
        state.mkdir()
        common = {
            "DEFAULT": {
                "host": "bed",
                "my_ip": HOST,
                "state_path": state,
                "transport_url": "fake:/",
                "log_file": bed.log / f"{name}.log",
                "api_paste_config": bed.etc / f"{name}-paste.ini",
            },
            "database": {"connection": bed.database(name)},
            "oslo_concurrency": {"lock_path": state},
            "oslo_messaging_notifications": {"driver": "noop"},
            "keystone_authtoken": dict(
                credentials,
                www_authenticate_uri=bed.endpoint("keystone"),
                service_token_roles="admin",
                service_token_roles_required=True,
            ),
        }
        write_ini(bed.conf(name), common, own)

    keys = bed.state / "keys"
    keys.mkdir(mode=0o700)
    for number in "01":
        (keys / number).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
    configure(
        "keystone",
        {
            "cache": {"enabled": True, "backend": "oslo_cache.dict"},
            "identity": {"password_hash_rounds": 4},
            "fernet_tokens": {"key_repository": keys},
            "fernet_receipts": {"key_repository": keys},
            "credential": {"key_repository": keys},
        },
    )

    configure(
        "glance",
        {
            "DEFAULT": {"enabled_backends": "file:file"},
            "glance_store": {"default_backend": "file"},
            "file": {"filesystem_store_datadir": bed.state / "glance/images"},
            "os_glance_staging_store": {"filesystem_store_datadir": bed.state / "glance/staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": bed.state / "glance/tasks"},
            "paste_deploy": {"config_file": bed.etc / "glance-paste.ini"},
        },
    )

    configure(
        "placement",
        {
            "placement_database": {
                "connection": bed.database("placement"),
                "sync_on_startup": True,
            },
        },
    )

    configure(
        "neutron",
        {
            "DEFAULT": {
                "core_plugin": "ml2",
                "service_plugins": "router,trunk",
                # There are no agents, and the fake hypervisor waits for no event.
                "dhcp_agent_notification": False,
                "network_auto_schedule": False,
                "router_auto_schedule": False,
                "notify_nova_on_port_status_changes": False,
                "notify_nova_on_port_data_changes": False,
            },
            "ml2": {
                "type_drivers": "flat,vxlan",
                "tenant_network_types": "vxlan",
                "mechanism_drivers": "bed",
                "extension_drivers": "port_security",
            },
            "ml2_type_vxlan": {"vni_ranges": "1:500"},
        },
    )
    # Neutron finds drivers through entry points; this names ours.
    plugin = bed.etc / "bed-0.dist-info"
    plugin.mkdir()
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: bed\nVersion: 0\n")
    write_ini(
        plugin / "entry_points.txt",
        {
            "neutron.ml2.mechanism_drivers": {"bed": "bed.openstack.neutron_driver:BindEverything"},
        },
    )

    configure(
        "nova",
        {
            "DEFAULT": {"compute_driver": "fake.FakeDriver"},
            "api_database": {"connection": bed.database("nova_api")},
            "wsgi": {"api_paste_config": bed.etc / "nova-paste.ini"},
            "vnc": {"enabled": False},
            "neutron": credentials,
            "placement": credentials,
            "cinder": dict(credentials, os_region_name=REGION),
            "service_user": service_user,
        },
    )

    filters = bed.etc / "cinder-filters.json"
    filters.write_text(
        json.dumps(
            {
                "volume": ["name", "status", "metadata", "bootable", "availability_zone", "size"],
                "attachment": ["volume_id", "status", "instance_id", "attach_status"],
            }
        )
    )
    configure(
        "cinder",
        {
            "DEFAULT": {
                "enabled_backends": "null",
                "scheduler_driver_init_wait_time": 1,
                # Two Cinder services in one process share one heartbeat record,
                # so the other would be declared down after a minute.
                "service_down_time": 365 * 24 * 3600,
                "glance_api_servers": bed.root("glance"),
                "image_conversion_dir": bed.state / "cinder",
                "resource_query_filters_file": filters,
            },
            "null": {"volume_driver": "bed.openstack.cinder_driver.StoreNothing"},
            "nova": credentials,
            "service_user": service_user,
        },
    )
