"""A real Ray cluster of two nodes that contacts nothing beyond loopback.

ray_nodes.py FOLDER writes the cluster's address to FOLDER/address, and ends with its input.
"""

import os
import sys
from pathlib import Path

LOOPBACK = {
    # Otherwise Ray finds its own address by way of a public DNS server, and listens on it.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Told not to report, Ray still reports that. An address with no host goes nowhere.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
}


def main(folder):
    # Even with usage reporting off, Ray asks cloud metadata services unless this file exists.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(LOOPBACK, HOME=str(folder), RAY_TMPDIR=str(folder))
    from ray.cluster_utils import Cluster

    # Finding a TPU would lead to a metadata service too. The GPU is only a number to Ray.
    node = {"num_cpus": 4, "resources": {"TPU": 0}, "object_store_memory": 80 * 2**20}
    head = {"include_dashboard": False, "no_monitor": True}
    cluster = Cluster(initialize_head=True, head_node_args=node | head | {"num_gpus": 0})
    try:
        cluster.add_node(**node, num_gpus=1)
        (folder / "written").write_text(cluster.address)
        (folder / "written").rename(folder / "address")
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
