"""What a kind of study is asked to draw, what it answers, and how that reaches a file."""

import io
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from uqsweep.analysis.view import View
from uqsweep.errors import InputError, unknown
from uqsweep.plots import style

# Without a date, the same results give the same file.
FORMATS = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Request:
    """`view.load()` gives the selected points as a Dataset, with NaN wherever one is not done."""

    view: View
    x: str | None = None  # a coordinate
    variables: tuple[str, ...] = ()  # known to the study; none means the default figures
    overlays: tuple[View, ...] = ()


class Chart(NamedTuple):
    """A figure that is not drawn yet. `draw` takes one Axes for each panel."""

    name: str
    draw: Callable[..., object]
    panels: int = 1


def save(
    charts: Iterable[Chart], directory: str | os.PathLike[str], *, prefix: str = "", format: str = "png"
) -> list[Path]:
    """Write each chart to `directory`/`prefix`_`name`.`format`, in place of its earlier version."""
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    paths: list[Path] = []
    for chart in charts:
        stem = file_name("_".join(filter(None, [prefix, chart.name])))
        taken = {path.stem.lower() for path in paths}
        stem = next(
            s for s in (stem, *(f"{stem}_{i + 2}" for i in range(len(paths)))) if s.lower() not in taken
        )
        path, image = Path(directory).expanduser() / f"{stem}.{format}", render(chart, format)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(image)
        except OSError as error:
            raise InputError(f"{path} was not written: {error.strerror}") from None
        paths.append(path)
    return paths


def render(chart: Chart, format: str) -> bytes:
    columns = chart.panels if chart.panels <= 3 else 2 if chart.panels == 4 else 3
    rows = -(-chart.panels // columns)
    width, height = style.PANEL
    with rc_context(style.RC):
        figure = Figure((width * columns, height * rows), layout="constrained")
        chart.draw(*(figure.add_subplot(rows, columns, i + 1) for i in range(chart.panels)))
        _make_room_for_legends(figure)
        image = io.BytesIO()
        figure.savefig(image, format=format, metadata=FORMATS[format])
    return image.getvalue()


def _make_room_for_legends(figure: Figure) -> None:
    """A legend outside a single panel enlarges the figure, and leaves the panel its size."""
    if len(figure.axes) == 1 and (legend := (ax := figure.axes[0]).get_legend()):
        anchor, width, height = legend.get_bbox_to_anchor(), *figure.get_size_inches()
        if anchor.y1 < ax.bbox.y0:
            figure.set_size_inches(width, height + legend.get_window_extent().height / figure.dpi)
        elif anchor.x0 >= ax.bbox.x1:
            figure.set_size_inches(width + legend.get_window_extent().width / figure.dpi, height)


def file_name(text: str) -> str:
    """Text as one harmless part of a path."""
    return re.sub(r"^[.-]|[^\w.=+-]", "_", text).encode()[:200].decode(errors="ignore")
