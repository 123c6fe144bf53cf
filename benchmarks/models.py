"""Are the errors honest on every model? Prints the rms of z = (estimate − exact)/error, which should be 1.

python benchmarks/models.py [POINTS] [SEED] [tempering]
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from random_models import draw, enumerated, scores, simulated


def main(points=1000, seed=0, algorithm=None):
    rng, by_kind, converged = np.random.default_rng(int(seed)), defaultdict(lambda: defaultdict(list)), 0
    for _ in range(int(points)):
        settings, point = draw(rng)
        settings |= {"algorithm": algorithm} if algorithm else {}
        found = simulated(settings, point)
        converged += found["converged"]
        for name, z in scores(found, enumerated(settings, point)).items() if found["converged"] else ():
            if np.any(abs(z) > 4.5):
                print(f"{name} has z = {z.round(1)} at {point} of {settings}")
            by_kind[name][settings.get("algorithm", "metropolis")] += z.tolist()
            by_kind[name]["all"] += z.tolist()
    print(f"{converged} of {points} random models converged")
    print(f"{'':22}{'values':>8}{'rms z':>8}{'mean':>8}{'largest':>8}{'metropolis':>11}{'wolff':>8}")
    for name, kinds in by_kind.items():
        rms = {kind: np.sqrt(np.mean(np.square(z))) for kind, z in kinds.items()}
        z = np.array(kinds["all"])
        print(f"{name:22}{len(z):8}{rms['all']:8.2f}{z.mean():8.2f}{abs(z).max():8.1f}", end="")
        print(f"{rms.get('metropolis', np.nan):11.2f}{rms.get('wolff', np.nan):8.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
