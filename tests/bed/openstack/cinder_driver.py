"""Cinder's pretend hardware. Only Cinder imports this."""

from cinder.volume import driver


class StoreNothing(driver.VolumeDriver):
    """Every operation succeeds at once, and no byte is kept."""

    def _succeed(self, *args, **kwargs):
        pass

    check_for_setup_error = create_volume = delete_volume = extend_volume = _succeed
    create_snapshot = delete_snapshot = _succeed
    create_cloned_volume = create_volume_from_snapshot = _succeed
    ensure_export = create_export = remove_export = terminate_connection = _succeed

    def clone_image(self, *args, **kwargs):
        return None, True

    def initialize_connection(self, volume, connector, **kwargs):
        return {"driver_volume_type": "fake", "data": {}}

    def get_volume_stats(self, refresh=False):
        return {
            "volume_backend_name": "null",
            "vendor_name": "none",
            "driver_version": "1",
            "storage_protocol": "fake",
            "multiattach": True,
            "reserved_percentage": 0,
            "total_capacity_gb": 100_000,
            "free_capacity_gb": 100_000,
        }
