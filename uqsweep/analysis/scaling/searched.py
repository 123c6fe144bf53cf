"""From the points of a `critical` study to the curves that their answers rest on."""

from functools import cached_property

import pandas as pd
import xarray as xr

from uqsweep.analysis.notation import with_error
from uqsweep.analysis.scaling.loading import Plane, Source
from uqsweep.analysis.subsets import load
from uqsweep.errors import InputError
from uqsweep.models.orders import ORDERS
from uqsweep.sampling.records import Record
from uqsweep.scaling.curves import Curves, SizedModel
from uqsweep.studies.critical.runs import Run, at_each_beta, curves_of
from uqsweep.studies.critical.variables import FIRST_ORDER, NONE, REMARKS, Ending


class SearchedSource(Source):
    def plane_at(self, place: dict[str, float]) -> Plane:
        return SearchedPlane(self, place)

    @cached_property
    def runs(self) -> dict[tuple[int, float], Record]:
        """Their records, by id and β."""
        records = at_each_beta(self.data.encoding.get("records", list)())
        return {(each["id"], each["beta"]): each for each in records}


class SearchedPlane(Plane):
    """One point of a `critical` study, with the runs that its answer rests on."""

    source: SearchedSource

    @cached_property
    def data(self) -> xr.Dataset:
        names = [
            "transition",
            "ending",
            "order",
            "temperature_c",
            "run_size",
            "run_beta",
            "run_used",
            "run_record",
        ]
        return load(self.source.data.sel(self.place), names)

    @cached_property
    def points(self) -> pd.DataFrame:
        runs = self.data.to_dataframe()
        return runs[runs["run_used"].astype(bool)]

    @property
    def sizes(self) -> list[int]:
        return sorted(map(int, self.points["run_size"].unique()))

    @property
    def lacks_shifts(self) -> bool:
        return False

    @property
    def is_averaged(self) -> bool:
        return self.curves[0].model.is_averaged

    @cached_property
    def curves(self) -> list[Curves]:
        data, found = self.data, self.source.runs
        if data["transition"].isnull():
            raise InputError(
                "this point is not computed yet" if self.pending else "this point is not selected"
            )
        if data["transition"] == FIRST_ORDER:
            place = with_error(data["temperature_c"].item(), data["temperature_c_err"].item())
            raise InputError(
                f"the transition at T = {place} looks first order, so it has no exponents to fit"
            )
        if data["transition"] == NONE:
            raise InputError(REMARKS[Ending(int(data["ending"]))])
        curves, order = [], ORDERS[int(data["order"])]
        for size, own in self.points.groupby("run_size"):
            keys = list(zip(own["run_record"].astype(int), own["run_beta"], strict=True))
            if not all(key in found for key in keys):
                raise InputError(
                    "this copy lacks the runs' records: pass the store, or what critical returned"
                )
            model = SizedModel(self.source.study.model.lattice_at(int(size)), self.couplings, order)
            runs = tuple(Run(id, int(size), beta, found[id, beta]) for id, beta in keys)
            curves += [curves_of(model, runs)] * (len(runs) > 1)
        return curves
