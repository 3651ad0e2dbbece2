"""The few rows that a diagnostic plot names."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lineal.common import Array
from lineal.design import DesignBatch
from lineal.plot.canvas import label

_COUNT = 3


class Unusual(NamedTuple):
    """The rows of greatest size, each with its name and its values."""

    rows: list[tuple[float, str, dict[str, float]]]

    @classmethod
    def of(cls, batch: DesignBatch, sizes: Array, **columns: Array) -> Unusual:
        """A row goes by its pandas label, or else by its place as `influence` gives it."""
        sizes, rows = np.nan_to_num(sizes, nan=0), []
        for _ in range(min(_COUNT, int(np.count_nonzero(sizes)))):
            row = int(sizes.argmax())
            place = row if batch.kept is None else int(batch.kept[row])
            name = batch.raw.start + place if batch.raw.index is None else batch.raw.index[place]
            values = {key: float(own[row]) for key, own in columns.items()}
            rows.append((float(sizes[row]), label(name, 20), values))
            sizes[row] = 0
        return cls(rows)

    def merge(self, other: Unusual) -> Unusual:
        return Unusual(sorted(self.rows + other.rows, key=lambda row: -row[0])[:_COUNT])

    def column(self, key: str) -> Array:
        """One of the values, for each row."""
        return np.array([values[key] for _, _, values in self.rows])

    def draw(self, axes: Axes, x: Array, y: Array) -> None:
        """Each name is on the side of its point that has more room, and clear of the others."""
        lows, highs = np.transpose([axes.get_xlim(), axes.get_ylim()])
        taken: list[Array] = []
        for (_, name, _), point in zip(self.rows, np.column_stack([x, y])):
            place = (point - lows) / (highs - lows)
            side = np.array([1 if place[0] < 0.5 else -1, 1 if place[1] < 0.5 else -1])
            while any(
                (np.abs(place - other) < [0.02 * len(name) + 0.06, 0.045]).all() for other in taken
            ):
                place = place + np.array([0, 0.015 * side[1]])
            taken.append(place)
            axes.annotate(
                name,
                tuple(point),
                tuple(place + np.array([0.025 * side[0], 0])),
                textcoords="axes fraction",
                ha="left" if side[0] > 0 else "right",
                va="center",
                fontsize="small",
                arrowprops={"arrowstyle": "-", "linewidth": 0.5, "relpos": (side[0] < 0, 0.5)},
            )
