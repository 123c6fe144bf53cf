"""The simulations of a search. Each is a point of a `simulate` study.

Work is counted from the sweeps, never timed. Its unit is a second of the core that `costs` describes.
"""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from uqsweep.errors import InputError
from uqsweep.models.orders import OVERLAP
from uqsweep.sampling import costs
from uqsweep.sampling.ensemble.averages import AVERAGED
from uqsweep.sampling.ensemble.job import Ensemble
from uqsweep.sampling.ladders import expected_rungs
from uqsweep.sampling.measures import check_measure
from uqsweep.sampling.records import Record, identifier, points_in
from uqsweep.sampling.stopping import next_check
from uqsweep.scaling.averaged import averaged_curves
from uqsweep.scaling.curves import LENGTH, Curves, ReweightedCurves, SizedModel
from uqsweep.studies.averaged import COPIES
from uqsweep.studies.base import Job
from uqsweep.studies.critical.problem import Problem
from uqsweep.studies.simulate import Simulate
from uqsweep.studies.simulate_settings import REPLICAS

T = TypeVar("T")
Course = Generator[Sequence[Job], Sequence[Record], T]

ALGORITHMS = METROPOLIS, WOLFF, TEMPERING = "metropolis", "wolff", "tempering"
# Timed near critical points: how much longer than `costs.work_per_sweep` says these kernels take.
CLUSTERS_SLOWER, UNTILED_SLOWER, AVERAGES_SLOWER = 4, 2, 2
SECONDS_PER_SAMPLE = 5e-9  # timed, for the tally and the histogram
FEWEST_SWEEPS = 1024  # that a run is allowed


@dataclass(frozen=True)
class Run:
    id: int  # of its record
    size: int
    beta: float
    record: Record = field(compare=False)  # from `at_each_beta`
    values: Mapping[str, Any] = field(default_factory=dict, compare=False)  # the variables of `simulate`
    algorithm: str = METROPOLIS
    work: float = 0

    @property
    def is_averaged(self) -> bool:
        return "shifts" in self.record

    @property
    def is_sound(self) -> bool:
        return bool(self.values["converged"])

    @property
    def samples(self) -> int:
        return int(self.values.get("samples_done", 1))


class Request(NamedTuple):
    """Runs of one size. With `work` each is of that length. Else it finds its own, within `allowance`."""

    size: int
    betas: Sequence[float]
    algorithm: str
    order: str
    allowance: float = 0
    work: float = 0
    samples: int | None = None


@dataclass(frozen=True)
class Finished:
    """A job that only enters a record in the log, where `fss` finds it."""

    key: str
    record: Record
    seconds = 0.0

    def finished(self, record: Record) -> bool:
        return True

    def advance(self, record: Record | None, seconds: float) -> Record:
        return self.record


def sweep_work(problem: Problem, request: Request) -> float:
    """Of one temperature, with all of its replicas or samples."""
    energy, algorithm = problem.energy(request.size), request.algorithm
    replicas = COPIES * request.samples if request.samples else REPLICAS
    is_tiled = algorithm == METROPOLIS and costs.is_tiled(energy, algorithm, request.order)
    slower = CLUSTERS_SLOWER if algorithm == WOLFF else 1 if is_tiled else UNTILED_SLOWER
    slower *= AVERAGES_SLOWER if request.samples else 1
    updates = costs.work_per_sweep(energy, algorithm, replicas, request.order)
    return slower * updates / (1e9 * costs.UPDATES_PER_NANOSECOND) + replicas * SECONDS_PER_SAMPLE


def simulate(problem: Problem, requests: Sequence[Request]) -> Course[list[Run]]:
    """All at once, so that workers can share them."""
    courses = []
    for request in requests:
        study = _study(problem, request)
        courses += [_run(problem, request, study, beta) for beta in request.betas]
    return (yield from together(courses))


def _study(problem: Problem, request: Request) -> Simulate:
    betas, each_sweep = sorted(request.betas), sweep_work(problem, request)
    if request.algorithm == TEMPERING:
        each_sweep *= expected_rungs(problem.energy(request.size), betas) / len(betas)
    sweeps = next_check(max(int((request.work or request.allowance) / each_sweep / 1.2), FEWEST_SWEEPS - 1))
    settings: dict[str, Any] = {"sweeps" if request.work else "max_sweeps": sweeps}
    if request.samples:  # the seed names the samples, which are the same at every β
        settings |= {"seed": problem.seed, "samples": request.samples, "replicas": None}
        if request.order == OVERLAP:  # the cumulants of a glass hardly cross, and ξ/L does
            with suppress(InputError):
                check_measure(problem.lattice(request.size), LENGTH)
                settings["measure"] = [LENGTH]
    else:  # two runs of different lengths are independent, and have different keys
        settings["seed"] = identifier(f"{problem.seed},{settings}".encode())
    settings |= {"size": request.size, "algorithm": request.algorithm, "order": request.order}
    return Simulate.model_validate(settings | {"model": problem.model}).on_line(np.array(betas))


def _run(problem: Problem, request: Request, study: Simulate, beta: float) -> Course[Run]:
    recipe = study.recipe(problem.couplings._replace(beta=beta).by_name())
    records: Any = None
    try:
        while True:
            (job,) = recipe.send(records)
            if isinstance(job, Ensemble):  # by its groups of samples, which a larger one then shares
                job = Finished(job.key, (yield from job.in_parts()))
            records = yield [job]
    except StopIteration as end:
        values = end.value
    own = next(each for each in at_each_beta(records) if each["beta"] == beta)
    rungs = np.isfinite(values["ladder"]).sum() / len(request.betas) if "ladder" in values else 1
    work = (values["sweeps_done"] + values["burn_in_done"]) * rungs * sweep_work(problem, request)
    return Run(own["id"], request.size, beta, own, values, request.algorithm, float(work))


def together(courses: Sequence[Course[T]]) -> Course[list[T]]:
    """Follow several courses side by side, and return what each does."""
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(courses)))
    while True:
        asked = {}
        for number, records in answers.items():
            try:
                asked[number] = courses[number].send(records)
            except StopIteration as end:
                results[number] = end.value
        if not asked:
            return [results[number] for number in range(len(courses))]
        received = iter((yield [job for jobs in asked.values() for job in jobs]))
        answers = {number: [next(received) for _ in jobs] for number, jobs in asked.items()}


def at_each_beta(records: Iterable[Record]) -> Iterator[Record]:
    """Each has `id` and `beta`, and a histogram or else the `values`, `errors` and `shifts` of an average."""
    for record in points_in(records):
        if "shifts" in record:
            for row, beta in enumerate(record["betas"].tolist()):
                own = {name: record[name][row] for name in ("values", "errors", "shifts")}
                yield {"id": record["id"], "beta": beta, **own}
        elif "id" in record:
            yield record


@lru_cache(maxsize=12)  # a round leaves most sizes as they were
def curves_of(model: SizedModel, runs: tuple[Run, ...]) -> Curves:
    """Of one size's runs, which are at different β."""
    records = {run.beta: run.record for run in sorted(runs, key=lambda run: run.beta)}
    if not model.is_averaged:
        return ReweightedCurves(model, records)
    values, errors, shifts = (
        np.array([each[name] for each in records.values()], float) for name in ("values", "errors", "shifts")
    )
    points = dict(zip(AVERAGED, values.T, strict=True))
    points |= {f"{name}_err": column for name, column in zip(AVERAGED, errors.T, strict=True)}
    return averaged_curves(model, np.array(list(records)), points, shifts)
