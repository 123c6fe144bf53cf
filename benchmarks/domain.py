"""Can `converged` be trusted anywhere? Half of the random points are cold, and most of those frustrated.

python benchmarks/domain.py [POINTS] [SEED] [REPLICAS] [plain] [tempering] [short]

With `plain`, the points are of the periodic chain, square and cube and of Curie-Weiss. Without it, they are
of any lattice, unit cell or graph. With `short`, each has a random length, which is often too short.
"""

import sys
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

from uqsweep.errors import InputError

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from random_lattices import draw_model, log_uniform
from random_points import draw, scores

MAX_SWEEPS = 10**5
SUSPICIOUS = 4.5


def scored(rng, replicas, *, cold, plain, tempering, short):
    """One point: its family, its settings, whether it converged, and its z-scores."""
    drawn = draw(rng, cold=cold) if plain else draw_model(rng, cold=cold)
    family, (model, point, run) = drawn[0], drawn[-3:]
    limits = {"max_sweeps": MAX_SWEEPS, "replicas": replicas}
    run |= {"algorithm": "tempering"} if tempering else {}
    limits |= {"sweeps": int(log_uniform(rng, 32, 2048))} if short else {}
    try:
        return family, drawn[-3:], *scores(model, point, run | limits)
    except InputError as refusal:
        if run["algorithm"] != "wolff" or "wolff" not in str(refusal).lower():
            raise
        run["algorithm"] = "metropolis"  # the model is frustrated
        return family, drawn[-3:], *scores(model, point, run | limits)


def main(points=2000, seed=0, replicas=64, *, plain=False, tempering=False, short=False):
    warnings.simplefilter("ignore")
    rng, worsts, all_z = np.random.default_rng(seed), defaultdict(list), defaultdict(list)
    for number in range(points):
        cold = number % 2 == 0
        family, settings, converged, z = scored(
            rng, replicas, cold=cold, plain=plain, tempering=tempering, short=short
        )
        worst = max(z, key=lambda name: abs(z[name]))
        for group in (f"{family}, {'cold' if cold else 'any'}", "~all"):
            worsts[group].append(abs(z[worst]) if converged else np.nan)
            all_z[group].extend(each for each in z.values() if converged and each)
        if converged and abs(z[worst]) > SUSPICIOUS:
            print(f"point {number}: {worst} is {z[worst]:.1f} errors off:", *settings, flush=True)
    print(f"{'':26}{'points':>8}{'converged':>11}{'largest |z|':>13}{'rms z':>8}")
    for group, worst in sorted(worsts.items()):
        converged, rms = np.isfinite(worst).mean(), np.sqrt(np.mean(np.square(all_z[group])))
        print(f"{group.lstrip('~'):26}{len(worst):8}{converged:11.1%}{np.nanmax(worst):13.1f}{rms:8.2f}")


if __name__ == "__main__":
    numbers = [int(each) for each in sys.argv[1:] if each.isdigit()]
    main(*numbers, **{each: True for each in sys.argv[1:] if not each.isdigit()})
