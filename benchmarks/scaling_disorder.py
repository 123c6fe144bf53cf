"""How true the errors of `fss` are with disorder: python benchmarks/scaling_disorder.py [SEEDS]"""

import sys

import numpy as np

import uqsweep

# By name: the settings of a small study of the cubic lattice, and its critical temperature.
STUDIES = {
    "diluted": (
        {"vacancies": 0.2, "size": [4, 6, 8], "beta": [0.265, 0.278, 0.291, 0.304], "samples": 256},
        1 / 0.285743,
    ),
    "glass": (
        {"flipped": 0.5, "size": [3, 4, 6], "temperature": [0.85, 1.0, 1.15, 1.35, 1.6], "samples": 1024},
        1.1019,
    ),
}


def main(seeds: int) -> None:
    for name, (settings, known) in STUDIES.items():
        found = []
        for seed in range(1, seeds + 1):
            run = {"algorithm": "tempering", "measure": "correlation_length", "seed": seed}
            try:
                result = uqsweep.fss(uqsweep.simulate("ising_3d", **settings, **run))
                found.append((result["temperature_c"].item(), result["temperature_c_err"].item()))
            except uqsweep.InputError as error:
                print(f"{name}, seed {seed}: {error}")
        values, errors = np.transpose(found)
        z = (values - known) / errors
        print(
            f"{name}: {len(z)} fits, T_c = {values.mean():.4g} with a mean error of {errors.mean():.2g}, "
            f"rms z = {np.sqrt(np.mean(z**2)):.2f}, largest {np.abs(z).max():.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
