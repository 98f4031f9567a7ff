"""Runs one service, under OpenStack's own Python: `python -m bed.openstack.serve DIR NAME`.

Each load_* function creates the service's schema, starts its background parts and returns its
WSGI application. The port opens only after that, so an open port means ready. Imports are late
and in a fixed order because eventlet must patch first, and each service registers options and
objects on import.
"""

import gc
import os
import socket
import sys
import uuid
from functools import partial
from typing import Any

from bed.openstack.layout import ADMIN, HYPERVISORS, REGION, SERVICES, START_TIMEOUT, Bed
from bed.ports import is_listening
from bed.support import HOST, YOUNG_OBJECTS, wait_for


def serve(bed: Bed, name: str) -> None:
    stay_on_loopback()
    gc.set_threshold(YOUNG_OBJECTS)
    import eventlet

    eventlet.monkey_patch()
    import eventlet.wsgi

    # Nova and Cinder guess their own address, on import, by aiming a socket
    # at an outside one.
    from oslo_utils import netutils

    netutils.get_my_ipv4 = lambda: HOST

    sys.argv = [name, "--config-file", bed.conf(name)]
    application = LOADERS[name](bed)
    listener = eventlet.listen((HOST, bed.port(name)), reuse_port=False)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    eventlet.wsgi.server(listener, application, debug=False)


def stay_on_loopback() -> None:
    """Make this process refuse to bind, reach or resolve any other host."""

    def check(event, args):
        if event in ("socket.bind", "socket.connect", "socket.sendto"):
            host = args[1][0] if isinstance(args[1], tuple) else HOST
        elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
            host = args[0]
        else:
            return
        if host != HOST:
            if host != "::1":  # urllib3 asking whether IPv6 works
                print(f"refused {event} for {host!r}", file=sys.stderr)
            raise PermissionError(f"this test cloud stays on {HOST}, not {host!r}")

    sys.addaudithook(check)


def load_keystone(bed: Bed) -> Any:
    import keystone.server
    from keystone.cmd.bootstrap import Bootstrapper
    from keystone.common import provider_api
    from keystone.common.sql import upgrades
    from keystone.server.flask import application, core

    keystone.server.configure()
    upgrades.offline_sync_database_to_version()

    first = Bootstrapper()
    first.admin_username, first.admin_password, first.project_name = ADMIN
    first.admin_role_name = "admin"
    first.region_id = REGION
    first.bootstrap()

    catalog = provider_api.ProviderAPIs.catalog_api
    for name, (_, kind, _) in SERVICES.items():
        service = {"id": uuid.uuid4().hex, "name": name, "type": kind, "enabled": True}
        if name == "cinder":
            service["name"] = "cinderv3"  # the name Nova's clients expect
        catalog.create_service(service["id"], service)
        for interface in ("public", "internal", "admin"):
            endpoint = {
                "id": uuid.uuid4().hex,
                "service_id": service["id"],
                "region_id": REGION,
                "interface": interface,
                "url": bed.endpoint(name),
                "enabled": True,
            }
            catalog.create_endpoint(endpoint["id"], endpoint)
    return core.setup_app_middleware(application.application_factory("public"))


def load_glance(bed: Bed) -> Any:
    import alembic.command
    import glance.async_
    from glance import notifier
    from glance.common import config, wsgi
    from glance.db.sqlalchemy import alembic_migrations
    from oslo_config import cfg
    from oslo_log import log

    log.register_options(cfg.CONF)
    config.parse_args()
    config.set_config_defaults()
    alembic.command.upgrade(alembic_migrations.get_alembic_config(), "heads")
    log.setup(cfg.CONF, "glance")
    notifier.set_defaults()
    glance.async_.set_threadpool_model("eventlet")
    wsgi.initialize_multi_store()
    return config.load_paste_app("main")


def load_placement(bed: Bed) -> Any:
    from placement import wsgi

    os.environ["OS_PLACEMENT_CONFIG_DIR"] = str(bed.etc)
    return wsgi.init_application()


def load_neutron(bed: Bed) -> Any:
    sys.path.append(str(bed.etc))
    from neutron.common import config

    config.register_common_config_options()
    config.init(sys.argv[1:])
    config.setup_logging()
    config.set_config_defaults()

    from neutron.db.migration.models import head
    from neutron_lib.db import api as db_api

    # Straight from the models: replaying the migrations takes far longer.
    head.get_metadata().create_all(db_api.get_context_manager().writer.get_engine())
    return config.load_paste_app("main")


def load_nova(bed: Bed) -> Any:
    from nova import config, context, objects

    objects.register_all()
    from nova import service
    from nova.api import wsgi
    from nova.db import migration
    from oslo_config import cfg
    from oslo_log import log

    config.parse_args(sys.argv)
    log.setup(cfg.CONF, "nova")
    admin = context.get_admin_context()
    migration.db_sync(database="api")

    def add_cell(name, cell_uuid, database, transport):
        cell = objects.CellMapping(
            admin,
            name=name,
            uuid=cell_uuid,
            database_connection=bed.database(database),
            transport_url=transport,
        )
        cell.create()
        with context.target_cell(admin, cell) as in_cell:
            migration.db_sync(context=in_cell)
        return cell

    add_cell("cell0", objects.CellMapping.CELL0_UUID, "nova_cell0", "none:///")
    cell = add_cell("cell1", str(uuid.uuid4()), "nova", "fake:/")

    for needed in ("keystone", "placement"):
        wait_for(needed, partial(is_listening, bed.port(needed)), START_TIMEOUT)
    service.Service.create(binary="nova-conductor").start()
    service.Service.create(binary="nova-scheduler").start()
    for host in HYPERVISORS:
        service.Service.create(binary="nova-compute", host=host).start()
        objects.HostMapping(admin, host=host, cell_mapping=cell).create()
    return wsgi.Loader().load_app("main")


def load_cinder(bed: Bed) -> Any:
    from cinder import objects

    objects.register_all()
    from cinder import coordination, rpc, service
    from cinder.common import config
    from cinder.db import migration
    from oslo_config import cfg
    from oslo_log import log
    from oslo_service import wsgi

    cfg.CONF(sys.argv[1:], project="cinder")
    config.set_middleware_defaults()
    log.setup(cfg.CONF, "cinder")
    migration.db_sync()
    coordination.COORDINATOR.start()
    rpc.init(cfg.CONF)
    # In this order: a starting scheduler asks the backends what they can hold.
    service.Service.create(binary="cinder-volume", host="bed@null", service_name="null").start()
    service.Service.create(binary="cinder-scheduler").start()
    return wsgi.Loader(cfg.CONF).load_app("main")


LOADERS = {
    "keystone": load_keystone,
    "glance": load_glance,
    "placement": load_placement,
    "neutron": load_neutron,
    "nova": load_nova,
    "cinder": load_cinder,
}


if __name__ == "__main__":
    serve(Bed.existing(sys.argv[1]), sys.argv[2])
