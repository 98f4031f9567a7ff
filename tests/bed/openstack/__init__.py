"""A real OpenStack control plane on loopback, and a client for it. See `__main__`."""
