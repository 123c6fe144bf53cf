"""Times of exact solutions by elimination, beside the estimates that `plan` uses.

python benchmarks/elimination.py
"""

import time
import tracemalloc

import numpy as np

from uqsweep.errors import InputError
from uqsweep.models.graphs import Graph, GraphArrays
from uqsweep.studies.exact import Exact

RNG = np.random.default_rng(0)


def lattice(name, size, boundary="periodic", aspect=None):
    return {
        "model": {"model": "ising", "lattice": name, "boundary": boundary, "aspect": aspect},
        "size": size,
    }


def graph(n, ends):
    ends = np.unique(np.sort(RNG.permutation(n)[ends[ends[:, 0] != ends[:, 1]]]), axis=0).astype(np.int32)
    arrays = GraphArrays(ends, RNG.normal(size=len(ends)), RNG.normal(size=n))
    return {"model": {"model": "ising", "graph": Graph.of(arrays)}}


def tree(n):
    return graph(
        n, np.column_stack([np.arange(1, n), (np.arange(1, n) * RNG.random(n - 1) ** 3).astype(int)])
    )


def cases():
    yield "triangular, 4 × 4 torus", lattice("triangular", 4), {}
    yield (
        "triangular, 6 × 6 torus, three sublattices",
        lattice("triangular", 6) | {"order": "three_sublattice"},
        {},
    )
    yield "square, 8 × 8 torus, anisotropic", lattice("square", 8), {"anisotropy": 0.5}
    yield "square, 8 × 8 torus, J2", lattice("square", 8), {"J2": 0.3}
    yield "square, 16 × 16 free", lattice("square", 16, "free"), {}
    yield "square, 20 × 20 free", lattice("square", 20, "free"), {}
    yield "square, 4 × 25,000 free", lattice("square", 4, "free", [1, 6250]), {}
    yield "tree of 10⁶ spins", tree(10**6), {}
    yield "random graph, 150 spins and 225 edges", graph(150, RNG.integers(150, size=(225, 2))), {}
    yield (
        "random graph, 10⁶ spins and 3 × 10⁶ edges",
        graph(10**6, RNG.integers(10**6, size=(3 * 10**6, 2))),
        {},
    )
    yield "cubic, 1000³ free", lattice("cubic", 1000, "free"), {}
    for name, settings, further in (
        ("±J square, 3 × 3 torus", lattice("square", 3), {"flipped": 0.5}),
        ("±J square, 4 × 4 torus", lattice("square", 4), {"flipped": 0.5}),
        ("±J square, 6 × 6 torus", lattice("square", 6), {"flipped": 0.5}),
        ("Gaussian ring of 22", lattice("chain", 22), {"J": 0.0, "J_spread": 1.0}),
        ("diluted square, 4 × 4 torus", lattice("square", 4), {"vacancies": 0.2}),
        ("diluted square, 6 × 6 torus", lattice("square", 6), {"vacancies": 0.2}),
        ("random fields, ring of 1,000", lattice("chain", 1000), {"h_spread": 0.5}),
    ):
        yield f"{name}, 64 samples", settings | {"samples": 64}, further
    yield "diluted square, 3 × 3, 10⁵ samples", lattice("square", 3) | {"samples": 10**5}, {"broken": 0.2}


def points(count, further):
    fixed = {"h": 0.1, "J": 1.0} | further
    return {"beta": np.linspace(0.3, 0.6, count)} | {
        name: np.full(count, each) for name, each in fixed.items()
    }


def main():
    Exact(**lattice("triangular", 3)).compute(points(1, {}))  # compiles
    Exact(**lattice("square", 2), samples=2).compute(points(1, {"flipped": 0.5}))
    print(f"{'':44}{'ordering':>10}{'a point':>10}{'estimate':>10}{'MB':>8}{'estimate':>10}")
    for name, settings, further in cases():
        study, one, start = Exact(**settings), points(1, further), time.thread_time()
        try:
            study.check(one)
        except InputError:
            print(f"{name:44}{time.thread_time() - start:10.2g}   refused")
            continue
        ordering, estimate = time.thread_time() - start, study.seconds(one)[0]
        count = max(1, int(0.2 / estimate))
        tracemalloc.start()
        start = time.thread_time()
        study.compute(points(count, further))
        seconds, peak = (time.thread_time() - start) / count, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        megabytes = f"{peak / 1e6:8.0f}{study.memory(one) / 1e6:10.0f}"
        print(f"{name:44}{ordering:10.2g}{seconds:10.2g}{estimate:10.2g}{megabytes}")


if __name__ == "__main__":
    main()
