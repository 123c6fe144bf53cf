"""Time and memory of reading a large graph: python benchmarks/graph_files.py [EDGES [FORM ...]]"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from uqsweep.workflow.graphs import GraphReader

ROWS = {
    "numbered": lambda i, j, w: f"{i} {j}\n",
    "weighted": lambda i, j, w: f"{i},{j},{w}\n",
    "named": lambda i, j, w: f"n{i}\tn{j}\t{w}\n",
}


def write(path, form, edges):
    """Five edges for each node, in random order. A tenth of the nodes are bonded to one hub."""
    random, nodes = np.random.default_rng(0), edges // 5
    keys = random.choice(nodes * (nodes // 2 - 1), edges - nodes // 10, replace=False)
    i = np.r_[keys % nodes, np.arange(nodes // 10)]
    j = np.r_[(keys % nodes + keys // nodes + 1) % nodes, np.full(nodes // 10, nodes)]
    with path.open("w") as file:
        file.writelines(map(ROWS[form], i.tolist(), j.tolist(), random.normal(size=edges).tolist()))


def read(path):
    start = time.process_time()
    GraphReader().with_handle({"graph": path})
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    edges = int(float(sys.argv[1])) if sys.argv[1:] else 10**7
    for form in sys.argv[2:] or ROWS:
        with tempfile.TemporaryDirectory() as directory:
            in_new_process(write, path := Path(directory) / "edges", form, edges)
            seconds, gigabytes = in_new_process(read, path)
            print(f"{form}: {path.stat().st_size / 1e6:.0f} MB in {seconds:.1f} s and {gigabytes:.2f} GB")
