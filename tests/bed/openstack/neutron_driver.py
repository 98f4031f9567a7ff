"""Neutron's pretend hardware. Only Neutron imports this."""

from neutron.services.trunk.drivers import base as trunks
from neutron_lib.plugins.ml2 import api as ml2


class TrunkEverything(trunks.DriverBase):
    """The trunk plugin loads only if some driver claims to support it."""

    is_loaded = True


class BindEverything(ml2.MechanismDriver):
    """Binds any port on any host and reports it ACTIVE, as an agent would."""

    connectivity = "l2"

    def initialize(self):
        self.trunks = TrunkEverything("bed", ("ovs",), ("vlan",), can_trunk_bound_port=True)

    def bind_port(self, context):
        segment = context.segments_to_bind[0]["id"]
        context.set_binding(segment, "ovs", {"port_filter": True}, status="ACTIVE")
