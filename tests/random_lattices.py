"""Random lattices, unit cells and graphs that `exact` can solve, at random parameters."""

import math

import numpy as np

from uqsweep.models.cells import BUILT_IN

SMALL, NARROW = 22, 200  # the most spins: where every variable is exact, and of a strip or tree
LATTICES = [name for name in BUILT_IN if name != "fcc"]  # whose least torus is too wide to solve
LATTICES += ["square", "square", "triangular", "triangular", "kagome"]
FAMILIES = ("lattice", "strip", "unit cell", "graph")


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def draw_model(rng, *, cold):
    """A family, a model, a point and a run. If `cold`, β|J| is from 1 to 30 and most are frustrated."""
    family = str(rng.choice(FAMILIES, p=[0.35, 0.15, 0.15, 0.35]))
    J = log_uniform(rng, 0.2, 5) * (-1 if rng.random() < (0.7 if cold else 0.3) else 1)
    make = {"lattice": _lattice, "strip": _strip, "unit cell": _unit_cell, "graph": _graph}[family]
    model, point = make(rng, 0.5 if cold else 0.3)
    point = {name: each * J if name.startswith("J") else each for name, each in point.items()}
    field = rng.choice(
        [0, log_uniform(rng, 1e-6, 1), rng.uniform(0, 7), rng.integers(1, 7)], p=[0.35, 0.2, 0.35, 0.1]
    )
    K = log_uniform(rng, 1, 30) if cold else log_uniform(rng, 0.02, 10)
    point |= {"beta": K / abs(J), "J": J, "h": float(field * abs(J) * rng.choice([-1, 1]))}
    run = {"algorithm": "wolff" if rng.random() < 0.25 else "metropolis", "seed": int(rng.integers(2**31))}
    return family, {"model": "ising", **model}, point, run


def _ratio(rng):
    """Of a further coupling to J: any, weak, or near where two ground states meet."""
    near = -0.5 + rng.choice([0, rng.normal(0, 0.03)])
    ratios = [rng.uniform(-1.2, 1.2), rng.choice([-1, 1]) * log_uniform(rng, 1e-3, 1), near, -near]
    return float(rng.choice(ratios, p=[0.45, 0.3, 0.15, 0.1]))


def _boundary(rng, dimension):
    kinds = rng.choice(["periodic", "free", "antiperiodic"], dimension, p=[0.5, 0.35, 0.15]).tolist()
    return kinds if rng.random() < 0.5 else kinds[0]


def _further(rng, chance):
    chances = {"J2": chance, "J3": chance / 3, "anisotropy": chance / 2}
    return {name: _ratio(rng) for name, each in chances.items() if rng.random() < each}


def _lattice(rng, chance):
    name = str(rng.choice(LATTICES))
    dimension, sites = len(BUILT_IN[name].vectors), len(BUILT_IN[name].sites)
    size, aspect = SMALL, np.ones(dimension, int)
    while not 4 <= math.prod(size * aspect) * sites <= SMALL:
        size, aspect = int(log_uniform(rng, 2, SMALL)), rng.integers(1, 4, dimension)
    model = {"lattice": name, "boundary": _boundary(rng, dimension), "aspect": aspect.tolist()}
    point = {"size": size} | _further(rng, chance)
    if name == "square" and size % 2 == 0 and rng.random() < 0.5:
        point["order"] = "stripe"
    if name == "triangular" and (size % 3 == 0 or model["boundary"] == "free") and rng.random() < 0.7:
        point["order"] = "three_sublattice"
    return model, point


def _strip(rng, chance):
    name = str(rng.choice(["chain", "square", "triangular", "honeycomb", "kagome"]))
    spins = log_uniform(rng, SMALL, NARROW)
    if name == "chain":
        return {"lattice": name, "boundary": _boundary(rng, 1)}, {"size": int(spins)} | _further(rng, chance)
    sites = len(BUILT_IN[name].sites)
    size = int(rng.integers(2, 6)) if sites == 1 else 2
    aspect = rng.permutation([1, max(int(spins / size**2 / sites), 1)]).tolist()
    model = {"lattice": name, "boundary": _boundary(rng, 2), "aspect": aspect}
    return model, {"size": size} | _further(rng, chance / 2)


def _unit_cell(rng, chance):
    """Two or three sites in one dimension, with two classes of random bonds."""
    sites = int(rng.integers(2, 4))
    links = [[a, b, [step]] for a in range(sites) for b in range(sites) for step in (0, 1) if step or a < b]
    classes = rng.choice(3, len(links), p=[0.45, 0.25, 0.3])
    classes[rng.permutation(len(links))[:2]] = 0, 1
    bonds = {
        name: [link for link, each in zip(links, classes, strict=True) if each == number]
        for number, name in enumerate(["J", "J_other"])
    }
    cell = {"vectors": [[1, 0]], "sites": [[0, y] for y in range(sites)], "bonds": bonds}
    size = int(log_uniform(rng, 2, (SMALL if rng.random() < 0.7 else NARROW / 2) / sites))
    return {"lattice": cell, "boundary": _boundary(rng, 1)}, {"size": size, "J_other": _ratio(rng)}


def _graph(rng, chance):
    """A tree, cliques in a row, or random edges, which may leave it disconnected."""
    kind = rng.choice(["tree", "cliques", "random"], p=[0.2, 0.3, 0.5])
    n = int(log_uniform(rng, 4, NARROW / 2) if kind == "tree" else rng.integers(4, SMALL - 1))
    edges = np.zeros((n, n))
    if kind == "tree":
        edges[rng.integers(np.arange(1, n)), np.arange(1, n)] = 1
    elif kind == "cliques":
        clique = np.sort(rng.integers(rng.integers(2, 5), size=n))
        edges[clique == clique[:, None]] = 1
        for last in np.flatnonzero(np.diff(clique)):
            edges[last, last + 1] = rng.choice([0, 1, log_uniform(rng, 1e-3, 1)], p=[0.1, 0.3, 0.6])
    else:
        edges[rng.random((n, n)) < log_uniform(rng, 1.5, 8) / n] = 1
    edges[0, 1] = 1
    edges *= [1, rng.lognormal(0, 0.7, (n, n))][rng.integers(2)]
    if rng.random() < chance:
        edges *= rng.choice([-1, 1], (n, n))
    model = {"graph": (np.triu(edges, 1) + np.triu(edges, 1).T).tolist()}
    if rng.random() < 0.4:
        model["fields"] = (rng.normal(0, log_uniform(rng, 0.01, 3), n) * (rng.random(n) < 0.7)).tolist()
    return model, {}
