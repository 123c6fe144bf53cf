"""The `simulate` study: Monte Carlo estimates of the thermodynamic variables, with errors and diagnostics."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, field_validator, model_validator

from uqsweep.errors import InputError, unknown
from uqsweep.models.hamiltonian import MAIN_PARAMETERS, Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.named import MeanField
from uqsweep.models.observables import BY_SAMPLE, MEASURED, OF_THE_ORDER, Measured, Observable, observables_of
from uqsweep.models.orders import ORDERS, OVERLAP, UNIFORM, check_order, default_order
from uqsweep.sampling.chain import is_outdated
from uqsweep.sampling.costs import SLOW, clusters_are_faster, measure_interval
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.sampler import MAX_REPLICAS
from uqsweep.sampling.ladders import check_ladder
from uqsweep.sampling.measures import MEASURES, check_measure
from uqsweep.sampling.point import PointChain
from uqsweep.sampling.records import Flaw, of_uniform_order, upgraded
from uqsweep.sampling.statistics.energy_histograms import keeps_histogram
from uqsweep.sampling.statistics.series import Recording
from uqsweep.sampling.stopping import SEARCHING_REPLICAS
from uqsweep.studies.averaged import AveragedPoint
from uqsweep.studies.base import (
    COSTLY,
    HEAD_START,
    LONGEST_UNDIVIDED,
    Axes,
    Coordinate,
    Floats,
    Point,
    Points,
    Recipe,
    Record,
    Study,
    Variable,
)
from uqsweep.studies.lines import LADDER_VARIABLES, RUNG_AXIS, LineStudy
from uqsweep.studies.model_table import ModelTable
from uqsweep.studies.order_setting import OrderSetting
from uqsweep.studies.samples import (
    DEFAULT_SAMPLES,
    SampleCount,
    by_sample,
    check_listing,
    names_disorder,
    names_overlap,
    refuse_samples,
    sample_axis,
    with_disorder,
)
from uqsweep.studies.settings import AnyCase, Count, Number, Whole
from uqsweep.studies.simulate_variables import INNER_AXES, flags_at_precision, is_better_run, variables_of
from uqsweep.studies.tempered_point import TemperedPoint

Simulation = PointChain | TemperedPoint | AveragedPoint

REPLICAS = PointChain.replicas
MAX_SWEEPS = 10**15
MAX_PARAMETER = 1e30
USUAL_SPREAD, WIDE_SPREAD = 3, 10  # of the CPU time about its estimate, from benchmarks/estimates.py


def _tighter(old: Mapping[str, float] | None, new: Mapping[str, float] | None) -> bool:
    return all((new or {}).get(name, math.inf) <= error for name, error in (old or {}).items())


class Simulate(LineStudy):
    model: ModelTable
    algorithm: Annotated[Literal["metropolis", "wolff", "tempering"], AnyCase] = "metropolis"
    order: OrderSetting | None = None
    measure: tuple[Annotated[str, AnyCase], ...] = ()
    replicas: Annotated[Count, Field(le=MAX_REPLICAS)] | None = (
        REPLICAS  # or by point, where some have disorder
    )
    samples: SampleCount | None = None
    sweeps: Annotated[Count, Field(le=MAX_SWEEPS)] | None = None
    burn_in: Annotated[Whole, Field(le=MAX_SWEEPS)] | None = None
    precision: dict[str, Annotated[Number, Field(gt=0)]] | None = None
    max_sweeps: Annotated[Count, Field(le=MAX_SWEEPS)] | None = None

    run_settings: ClassVar[tuple[str, ...]] = (
        "measure",
        "replicas",
        "samples",
        "sweeps",
        "burn_in",
        "precision",
        "max_sweeps",
    )
    refinements: ClassVar[Mapping[str, Callable[[Any, Any], bool]]] = {
        "sweeps": lambda old, new: None not in (old, new) and new >= old,
        "max_sweeps": lambda old, new: None in (old, new) or new >= old,
        "precision": _tighter,
        "measure": lambda old, new: set(new) >= set(old),
        "replicas": lambda old, new: None in (old, new) or new >= old,
        "samples": lambda old, new: None in (old, new) or new >= old,
    }
    revision: ClassVar[int] = 1

    @classmethod
    def implied_settings(cls, table: Mapping[str, Any]) -> dict[str, Any]:
        if names_disorder(table) or names_overlap(table):
            return {"samples": DEFAULT_SAMPLES, "replicas": None}
        refuse_samples(table)
        return {}

    @field_validator("model")
    @classmethod
    def _can_be_simulated(cls, model: ModelTable) -> ModelTable:
        if not model.is_built_in:
            raise InputError('only built-in models can be simulated: use kind = "exact"')
        if isinstance(model.model_at(None), MeanField):
            raise InputError(f'{model.model} has independent spins: use kind = "exact"')
        return model

    @field_validator("measure", mode="before")
    @classmethod
    def _as_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("measure")
    @classmethod
    def _known_measures(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in (*MEASURED, BY_SAMPLE):
                raise InputError(unknown("measure", name, [*MEASURED, BY_SAMPLE]))
        return tuple(name for name in (*MEASURED, BY_SAMPLE) if name in names)

    @field_validator("precision", mode="before")
    @classmethod
    def _by_variable(cls, errors: Any) -> Any:
        if errors is not None and not isinstance(errors, Mapping):
            raise InputError("name the variable, as in precision = { abs_magnetization = 1e-4 }")
        return dict(sorted(errors.items())) if errors else None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.model.check_size(self.size, finite=True)
        if self.order:
            check_order(self.lattice, self.order)
        for name in self.measured:
            check_measure(self.lattice, name)
        if BY_SAMPLE in self.measure:
            check_listing(self.samples)
        for name in self.precision or ():
            if name in MEASURED and MEASURED[name].inner:
                raise InputError(f"{name} has many values, so it can't be a target", "precision")
            if name in MEASURED and name not in self.measure:
                raise InputError(f'{name} is not measured: add measure = ["{name}"]', "precision")
            if name not in (known := [*self.observables, *self.measured]):
                raise InputError(unknown("variable", name, known), "precision")
        if self.sweeps and self.precision:
            raise InputError(
                "sweeps fixes the length; to cap a run to a precision, use max_sweeps", "precision"
            )
        least = (self.sweeps or 1) + (1 if self.burn_in is None else self.burn_in)
        if self.max_sweeps and self.max_sweeps < least:
            raise InputError(f"it counts the burn-in too, so it must be at least {least}", "max_sweeps")
        return self

    @property
    def lattice(self) -> Lattice:
        return self.model.lattice_at(self.size)

    @property
    def observables(self) -> dict[str, Observable]:
        return observables_of(self.lattice) | OF_THE_ORDER

    @property
    def measured(self) -> dict[str, Measured]:
        return {name: MEASURED[name] for name in self.measure if name != BY_SAMPLE}

    @property
    def is_tempered(self) -> bool:
        return self.algorithm == "tempering"

    def job(self, point: Parameters) -> Simulation:
        if self.samples:
            lattice = self.lattice
            order = self.order or default_order(lattice, point)
            if order == OVERLAP or Hamiltonian.at(lattice, point).is_disordered:
                return AveragedPoint(self, point, order)
        return TemperedPoint(self, point) if self.is_tempered else self.chain(point)

    def chain(self, point: Parameters) -> PointChain:
        """The job of a point without disorder. It keeps a histogram where finite-size scaling can use one."""
        lattice = self.lattice
        hamiltonian, order = Hamiltonian.at(lattice, point), self.order or default_order(lattice, point)
        replicas = self.replicas or REPLICAS
        intervals = tuple(
            (name, measure_interval(name, hamiltonian, self.algorithm, replicas, order))
            for name in self.measured
        )
        return PointChain(
            hamiltonian,
            self.seed,
            point=point,
            algorithm=self.algorithm,
            replicas=replicas,
            sweeps=self.sweeps,
            burn_in=self.burn_in,
            precision=tuple((self.precision or {}).items()),
            max_sweeps=self.max_sweeps,
            histogram=keeps_histogram(hamiltonian, point, order),
            recording=Recording.at(lattice, point, order)._replace(measures=intervals),
        )

    def variables(self) -> Mapping[str, Variable]:
        variables = variables_of(self.observables | self.measured)
        if BY_SAMPLE in self.measure:
            thermal = {name + end for name in self.observables for end in ("", "_err")}
            variables |= by_sample({name: each for name, each in variables.items() if name in thermal})
        variables |= LADDER_VARIABLES if self.is_tempered else {}
        return with_disorder(variables, self.order) if self.samples else variables

    def inner_axes(self) -> Mapping[str, Coordinate]:
        axes = {
            axis: Coordinate(INNER_AXES[axis], (axis,), MEASURES[name].axis(self.lattice))
            for name, each in self.measured.items()
            for axis in each.inner
        }
        if "value" in axes and self.samples and self.order in (None, OVERLAP):
            named = "overlap" if self.order else "magnetization, or overlap where that is the order"
            axes["value"] = axes["value"]._replace(long_name=named)
        axes |= RUNG_AXIS if self.is_tempered else {}
        return axes | (sample_axis(self.samples) if self.samples and BY_SAMPLE in self.measure else {})

    def coordinates(self, axes: Axes) -> Mapping[str, Coordinate]:
        return {
            **self.model.spin_count(self.size),
            "model": Coordinate("model", (), self.model.model),
            **self.model.labels(),
            "algorithm": Coordinate("algorithm", (), self.algorithm),
        }

    def check(self, axes: Axes) -> None:
        """The samplers refuse what they can't do, which shows at the grid's corners."""
        beta = float(axes["beta"][-1])
        for corner in _corners(axes, but=["beta"]):
            if max(beta, 1) * max(1, *map(abs, corner.values())) > MAX_PARAMETER:
                names = "β, h, J, βh and βJ" + (", and any further parameter," if len(corner) > 2 else "")
                raise InputError(f"{names} are limited to {MAX_PARAMETER:g} in a simulation", "beta")
            point = Parameters.of(corner | {"beta": beta})
            if self.is_tempered:
                check_ladder(Hamiltonian.at(self.lattice, point._replace(beta=1.0)), self.betas)
            if isinstance(job := self.job(point), AveragedPoint):
                job.check()
                continue
            burn_in = self.chain(point).goal.first_burn_in
            if self.max_sweeps and burn_in + (self.sweeps or 1) > self.max_sweeps:
                reason = f"{self.algorithm} needs {burn_in} sweeps of burn-in, which count too"
                raise InputError(reason, "max_sweeps")

    def describe(self) -> str:
        goals = ", ".join(f"{name} ± {error:g}" for name, error in (self.precision or {}).items())
        length = f"{self.sweeps:,} sweeps" if self.sweeps else f"to {goals}" if goals else "until converged"
        counts = {"samples": self.samples, "replicas": self.replicas}
        sizes = "".join(f"{name} = {count}, " for name, count in counts.items() if count)
        return f"{self.model.describe()} by {self.algorithm}, {sizes}{length}"

    def advice(self, axes: Axes) -> Sequence[str]:
        # A thinned grid, in its weakest field, shows whether any part is slow.
        betas, Js = (axes[name][:: -(-len(axes[name]) // most)] for name, most in (("beta", 1000), ("J", 10)))
        lattice, h = self.lattice, float(np.abs(axes["h"]).min())
        thinned = (
            Parameters.of(further | {"beta": beta, "h": h, "J": J})
            for further in _corners(axes, but=MAIN_PARAMETERS)
            for beta, J in itertools.product(betas.tolist(), Js.tolist())
        )
        slow = any(clusters_are_faster(Hamiltonian.at(lattice, point)) for point in thinned)
        if slow and self.algorithm == "metropolis":
            return [
                'Metropolis mixes slowly on part of this grid: algorithm = "wolff" would be much faster there'
            ]
        return ()

    def remarks(self, points: Points, values: Mapping[str, NDArray[Any]]) -> Mapping[str, int]:
        longer = "sweeps" if self.sweeps else "max_sweeps"
        and_burn_in = "" if self.burn_in is None else " and burn_in"
        or_temper = "" if self.is_tempered else ', or use algorithm = "tempering"'
        remedies = {
            Flaw.STUCK: f"with replicas stuck in different states: raise {longer} a lot{or_temper}",
            Flaw.SHORT: f"too short for the autocorrelation time: raise {longer}",
            Flaw.IMPRECISE: "stopped short of the precision: raise max_sweeps",
            Flaw.DRIFTING: f"still drifting: raise {longer}{and_burn_in}",
            Flaw.FEW_REPLICAS: f"with too few replicas for its slow states: use {SEARCHING_REPLICAS} or more",
            Flaw.FEW_TRIPS: f"with too few round trips along the ladder: raise {longer}{and_burn_in}",
        }
        counts = {
            f"not converged, {text}": int(np.sum(values["flaw"] == flaw)) for flaw, text in remedies.items()
        }
        if self.algorithm == "metropolis":
            # A run that is too short underestimates τ, and then the expected one counts.
            slow = np.flatnonzero((values["tau_int"] > SLOW) | (values["flaw"] > Flaw.NONE))
            hamiltonians = self._hamiltonians({name: each[slow] for name, each in points.items()})
            faster = map(clusters_are_faster, hamiltonians, values["tau_int"][slow].tolist())
            counts['slow to mix: algorithm = "wolff" would be much faster'] = sum(faster)
        return {message: count for message, count in counts.items() if count}

    def outdated(self, points: Points, revision: int) -> ArrayLike:
        return [revision < 1 and is_outdated(each) for each in self._hamiltonians(points)]

    def derived(self, points: Points, values: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        """Points that were stored without an order keep their runs, if it is uniform."""
        lattice = self.lattice
        is_uniform = [(self.order or default_order(lattice, each)) == UNIFORM for each in _one_by_one(points)]
        follows = (values["order"] < 0) & np.array(is_uniform)
        found = of_uniform_order(values, points["beta"], lattice.n_spins) | {"order": ORDERS.index(UNIFORM)}
        derived = {name: np.where(follows, each, values[name]) for name, each in found.items()}
        return derived | ({"samples_done": np.maximum(values["samples_done"], 1)} if self.samples else {})

    def is_affected(self, before: Study, changed: set[str], points: Points) -> ArrayLike:
        """Naming disorder implies new counts, which mean nothing to a point that has none."""
        assert isinstance(before, Simulate)
        same_replicas = (before.replicas or REPLICAS) == (self.replicas or REPLICAS)
        if changed - {"samples", "replicas"} or BY_SAMPLE in self.measure or not same_replicas:
            return True
        return [isinstance(self.job(point), AveragedPoint) for point in _one_by_one(points)]

    def improves(self, new: Mapping[str, NDArray[Any]], old: Mapping[str, NDArray[Any]]) -> ArrayLike:
        return is_better_run(new, old, [*self.measured, *["energy_by_sample"] * (BY_SAMPLE in self.measure)])

    def rejudged(self, values: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        return flags_at_precision(values, self.precision or {})

    def seconds(self, points: Points) -> Floats:
        return self._shares(points, lambda job: job.seconds)

    def _shares(self, points: Points, cost: Callable[[Simulation], float]) -> Floats:
        """Of the cost of each point's job. The points of a tempered line divide it."""
        jobs = [each._replace(beta=1.0) if self.is_tempered else each for each in _one_by_one(points)]
        costs = {each: cost(self.job(each)) for each in set(jobs)}
        return np.array([costs[each] for each in jobs]) / self.points_per_job

    def seconds_spread(self, axes: Axes) -> float:
        is_plain = all(Hamiltonian.at(self.lattice, Parameters.of(each)).is_plain for each in _corners(axes))
        is_usual = is_plain and not (self.precision or self.is_tempered) and axes["J"][0] >= 0
        return 1 if self.sweeps else USUAL_SPREAD if is_usual else WIDE_SPREAD

    def workers_per_point(self) -> float:
        if self.samples:
            return -(-self.samples // WORD_LANES) / self.points_per_job
        return len(self.chain(Parameters(0.0, 0.0, 0.0)).groups()) / self.points_per_job

    def wider(self) -> str:
        return (
            "more samples"
            if self.samples
            else "more replicas; each then needs fewer sweeps for the same errors"
        )

    def memory(self, axes: Axes) -> float:
        quickest = (self.job(Parameters.of(each | {"beta": 0.0})) for each in _corners(axes, but=["beta"]))
        return 4e6 + max(
            each.memory(whole=HEAD_START * each.seconds < LONGEST_UNDIVIDED) for each in quickest
        )

    def record_bytes(self, points: Points) -> float:
        measured = 16 * sum(np.size(axis.values) for axis in self.inner_axes().values())
        clean = (point for point in _one_by_one(points) if not isinstance(self.job(point), AveragedPoint))
        widths = np.mean([self.chain(point).histogram_width for point in clean] or [0])
        usual = 12000 if self.sweeps and self.sweeps * (self.replicas or REPLICAS) < 2**18 else 25000
        return measured + usual * max(float(widths), 1)

    def parts_bytes(self, points: Points) -> ArrayLike:
        return self._shares(points, lambda job: job.parts_bytes * (job.seconds >= COSTLY))

    def recipe(self, point: Point) -> Recipe:
        chain = self.job(Parameters.of({name: float(each) for name, each in point.items()}))
        if not isinstance(chain, PointChain):
            return (yield from chain.recipe())
        (stored,) = yield [chain]
        return self.values_of(upgraded(stored), chain)

    def values_of(self, record: Record, chain: PointChain) -> dict[str, Any]:
        """From the record of a point without disorder."""
        values = {}
        for name in (self.observables.keys() | self.measure) & record["values"].keys():
            values[name], values[f"{name}_err"] = record["values"][name], record["errors"][name]
        for name in record.keys() & self.measure:
            values[name], values[f"{name}_err"] = record[name], record[f"{name}_err"]
        if "order" not in record:
            values |= of_uniform_order(values, chain.point.beta, chain.hamiltonian.n_spins)
        if self.samples:  # they are all the same
            values["samples_done"] = 1
            for name in self.variables().keys() & {
                f"{each}_by_sample{end}" for each in values for end in ("", "_err")
            }:
                values[name] = np.full(self.samples, values[name.replace("_by_sample", "")])
        return values | {
            "order": ORDERS.index(chain.recording.order),
            "tau_int": record["tau_int"],
            "ess": chain.replicas * record["sweeps"] / (2 * record["tau_int"]),
            "rhat": record["rhat"],
            "converged": record["flaw"] == Flaw.NONE,
            "flaw": int(record["flaw"]),
            "acceptance": record["acceptance"],
            "sweeps_done": int(record["sweeps"]),
            "burn_in_done": int(record["burn_in"]),
            "record": record["id"],
        }

    def _hamiltonians(self, points: Points) -> Iterator[Hamiltonian]:
        lattice = self.lattice
        return (Hamiltonian.at(lattice, point) for point in _one_by_one(points))


def _corners(axes: Axes, but: Sequence[str] = ()) -> Iterator[dict[str, float]]:
    """Every choice of the axes' ends."""
    ends = {name: {float(axis[0]), float(axis[-1])} for name, axis in axes.items() if name not in but}
    return (dict(zip(ends, corner, strict=True)) for corner in itertools.product(*ends.values()))


def _one_by_one(points: Points) -> Iterator[Parameters]:
    rows = zip(*(each.tolist() for each in points.values()), strict=True)
    return (Parameters.of(dict(zip(points, row, strict=True))) for row in rows)
