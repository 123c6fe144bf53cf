"""What each `measure` adds to the CPU time of a run, in per cent. In brackets: the sweeps between samples.

python benchmarks/measures.py [SECONDS FOR EACH RUN]
"""

import math
import sys
import time

from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.observables import MEASURED
from uqsweep.studies.simulate import Simulate

TRIANGULAR = {"model": "ising", "lattice": "triangular"}
# By name: the settings, the point and the sizes.
CASES = {
    "square": ({"model": "ising_2d"}, {"beta": 0.44}, (8, 64, 1024)),
    "square, one replica": ({"model": "ising_2d", "replicas": 1}, {"beta": 0.44}, (8, 1024)),
    "Néel in a field": ({"model": "ising_2d"}, {"beta": 0.52, "h": 2.0, "J": -1.0}, (8, 64, 1024)),
    "chain": ({"model": "ising_1d"}, {"beta": 1.0}, (8, 1024)),
    "triangular": ({"model": TRIANGULAR}, {"beta": 0.27}, (8, 64, 1024)),
    "stripes": ({"model": "ising_2d", "order": "stripe"}, {"beta": 0.48, "J2": -1.0}, (8, 256)),
    "square, Wolff": ({"model": "ising_2d", "algorithm": "wolff"}, {"beta": 0.44}, (8, 128)),
    "triangular, Wolff": ({"model": TRIANGULAR, "algorithm": "wolff"}, {"beta": 0.27}, (8, 32)),
}


def cpu_seconds(chain):
    start = time.thread_time()
    chain.advance(None, math.inf)
    return time.thread_time() - start


def main(seconds=0.05):
    print(f"{'':20}{'size':>6}{'sweeps':>9}", *(f"{name:>19}" for name in MEASURED))
    for title, (settings, values, sizes) in CASES.items():
        point = Parameters.of({"h": 0.0, "J": 1.0} | values)
        for size in sizes:
            each_sweep = Simulate(size=size, **settings).chain(point).seconds_per_sweep
            sweeps = max(int(float(seconds) / each_sweep), 128)
            lengths = {"size": size, "sweeps": sweeps, "burn_in": 0}
            chains = [Simulate(measure=each, **lengths, **settings).chain(point) for each in ((), *MEASURED)]
            rounds = [list(map(cpu_seconds, chains)) for _ in range(2 if size > 256 else 5)]
            bare, *others = map(min, zip(*rounds, strict=True))
            added = [
                f"{100 * (each / bare - 1):.0f}% ({chain.recording.measures[0][1]})"
                for each, chain in zip(others, chains[1:], strict=True)
            ]
            print(f"{title:20}{size:6}{sweeps:9}", *(f"{each:>19}" for each in added), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
