"""What both webhooks add to a request that the API server handles."""

from argparse import Namespace

from bed.kube.client import collection_path
from benchmark.report import milliseconds, percentile, table
from benchmark.reviews import typical_set
from benchmark.rig import Rig

# They open the API server's connections and fill our cache.
UNCOUNTED = 10


def _creations(rig: Rig, count: int) -> list[float]:
    """Dry runs, so that the disk under etcd does not drown the difference."""
    sets = [typical_set(rig.kms_key) for _ in range(UNCOUNTED + count)]
    with rig.connect_to_api() as api:
        times = [api.post(f"{collection_path(obj)}?dryRun=All", obj)[1] for obj in sets]
    return times[UNCOUNTED:]


def measure(rig: Rig, options: Namespace) -> str:
    bare: list[float] = []
    guarded: list[float] = []
    with rig.serve() as server:
        for _ in range(options.rounds):
            bare += _creations(rig, options.requests)
            server.webhooks.register()
            guarded += _creations(rig, options.requests)
            server.webhooks.remove()

    rows = []
    for percent in (50, 99):
        without, with_ours = percentile(bare, percent), percentile(guarded, percent)
        rows.append([f"p{percent}", *map(milliseconds, (without, with_ours, with_ours - without))])
    return table(["Latency", "No webhook (ms)", "With ours (ms)", "Added (ms)"], rows)
