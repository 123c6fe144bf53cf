"""The runs of a round, at sizes that have been traced.

Histograms add up, so a clean model gets further runs at values of β that it has not had. Averages over
disorder are interpolated, so they are made anew with more samples.
"""

import math
from collections.abc import Mapping, Sequence

from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.records import Record
from uqsweep.sampling.stopping import next_check
from uqsweep.studies.critical.problem import Problem, rounded
from uqsweep.studies.critical.profiles import Profile
from uqsweep.studies.critical.runs import Request, Run

LEAST_LENGTH = 2  # of a run, in units of one that found its own length nearby: so it converges too
LONGEST_RUN = 16.0  # work, from which a size's share is cut into runs that several workers can take
MOST_PIECES = 4
# Changes of the Binder cumulant: within which a run counts as at β_c, and between interpolated runs.
NEAR, SPACING = 0.004, 0.06
LEAST_STEP = 1e-12  # between two runs' β, relative: well above rounding
MARGIN = 8  # about the allowance of a run, in units of the work that it is expected to take

BySize = Mapping[int, Sequence[Run]]


def longer_runs(
    problem: Problem, blank: Mapping[int, Request], evidence: BySize, runs: Sequence[Run], found: Record
) -> list[Request]:
    """Near β_c, with the work that the review `found` has given each size."""
    beta, (hot, cold), requests = found["values"]["beta_c"], problem.range, []
    for size, slope, work in zip(
        *(found[name].tolist() for name in ("sizes", "slopes", "work")), strict=True
    ):
        if not work:
            continue
        if blank[size].samples:
            step = min(SPACING / abs(slope), beta / 8)
            step = rounded(step, step)
            betas = {min(max(rounded(beta, step) + k * step, hot), cold) for k in range(-2, 3)}
            requests.append(_more_samples(blank[size], evidence[size], sorted(betas), work))
        else:
            pieces = min(math.ceil(work / LONGEST_RUN), MOST_PIECES)
            tolerance = min(NEAR / abs(slope), beta / 256)
            requests.append(_further(blank[size], runs, [beta] * pieces, tolerance, work / pieces))
    return requests


def repeated_windows(
    blank: Mapping[int, Request],
    profiles: Sequence[Profile],
    evidence: BySize,
    runs: Sequence[Run],
    work: float,
) -> list[Request]:
    """Before any fit says where the work is needed, each size gets an equal share for its whole window."""
    requests = []
    for profile in profiles:
        size, betas, share = profile.size, [run.beta for run in profile.window], work / len(profiles)
        if blank[size].samples:
            requests.append(_more_samples(blank[size], evidence[size], betas, share))
        else:
            tolerance = (betas[-1] - betas[0] or betas[0] / 8) / 128
            requests.append(_further(blank[size], runs, betas, tolerance, share / len(betas)))
    return requests


def _further(
    blank: Request, runs: Sequence[Run], near: Sequence[float], tolerance: float, work: float
) -> Request:
    own = [run for run in runs if run.size == blank.size]
    taken, betas = {run.beta for run in own}, []
    for wanted in near:
        step = tolerance
        while (beta := rounded(wanted, step)) in taken:
            step, wanted = max(step / 2, LEAST_STEP * wanted), wanted + step / 16
        taken.add(beta)
        betas.append(beta)
    closest = sorted((run for run in own if run.is_sound), key=lambda run: abs(run.beta - near[0]))
    traced = min(closest[:8], key=lambda run: run.work)
    return blank._replace(
        betas=betas, algorithm=closest[0].algorithm, work=max(work, LEAST_LENGTH * traced.work)
    )


def _more_samples(blank: Request, last: Sequence[Run], betas: Sequence[float], work: float) -> Request:
    slowest = max(last, key=lambda run: run.work)
    each_sample = sum(run.work for run in last) / slowest.samples
    groups = next_check(int(slowest.samples + work / each_sample) // WORD_LANES)
    samples = groups * WORD_LANES
    allowance = MARGIN * slowest.work * samples / slowest.samples
    return blank._replace(betas=betas, algorithm=slowest.algorithm, samples=samples, allowance=allowance)
