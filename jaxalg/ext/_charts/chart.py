"""Adams charts in matplotlib."""

import importlib.util
from typing import Any

import numpy as np

from jaxalg.ext._charts.page import ARROW, BLACK, Page

MARGIN = 0.9  # inches, for the labels and the title
POINTS = 72  # in an inch


def require_matplotlib() -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise ImportError("charts need matplotlib: pip install 'jaxalg[charts]'")


def figure_options(page: Page) -> dict[str, Any]:
    cell = np.clip(11 / len(page.stems), 0.24, 0.45)
    size = max(cell * len(page.stems), 3) + MARGIN, cell * (page.top + 1) + MARGIN
    return {"figsize": size, "layout": "constrained"}


def draw(page: Page, ax: Any) -> Any:
    require_matplotlib()
    from matplotlib import collections, patches, pyplot

    if ax is None:
        _, ax = pyplot.subplots(**figure_options(page))
    box = ax.get_window_extent()
    cell = min(box.width / len(page.stems), box.height / (page.top + 1)) / ax.figure.dpi * POINTS
    width = min(cell / 28, 1.1)

    for k, (kind, lines) in enumerate(page.lines.items()):
        segments = [[page.spots[dot][:2] for dot in line] for line in lines]
        style: dict[str, Any] = {
            "colors": page.colours[kind],
            "linewidths": width,
            "zorder": 3 - k / 10,
        }
        label = f"${kind[0]}_{kind[1]}$"
        ax.add_collection(collections.LineCollection(segments, label=label, **style))

    spots = np.array(list(page.dots.values())).reshape(-1, 3)
    ax.add_collection(
        collections.EllipseCollection(
            2 * spots[:, 2],
            2 * spots[:, 2],
            0,
            units="xy",
            offsets=spots[:, :2],
            offset_transform=ax.transData,
            color="black",
            linewidth=0,
            zorder=4,
        )
    )
    for x, y, _ in map(page.spots.__getitem__, page.towers):
        head = {"marker": "^", "markevery": [1], "markersize": cell / 6, "clip_on": False}
        ax.plot([x, x], [y, y + ARROW - 0.1], color=BLACK, linewidth=width, **head)
    for dot, name in page.labels.items():
        x, y, radius = page.spots[dot]
        font = {"fontsize": min(0.4 * cell, 10), "ha": "center", "va": "top", "zorder": 5}
        ax.text(x, y - radius - 0.04, name, parse_math=False, usetex=False, **font)
    for s, stems in page.unknown.items():
        corner = stems[0] - 0.5, s - 0.5
        ax.add_patch(patches.Rectangle(corner, len(stems), 1, color="0.85", linewidth=0))
    _frame(page, ax, cell)
    return ax


def _frame(page: Page, ax: Any, cell: float) -> None:
    from matplotlib import ticker

    ax.set(xlim=(page.stems[0] - 0.5, page.stems[-1] + 0.5), ylim=(-0.5, page.top + 0.5))
    ax.set(xlabel="stem", ylabel="filtration", axisbelow=True, aspect="equal")
    step = next(k for k in (1, 2, 4, 8, 16, 32, 64, 128) if k * cell >= 40 or k == 128)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(ticker.MultipleLocator(step))
    ax.grid(color="0.9", linewidth=0.6)
    ax.set_title(page.title, parse_math=False, usetex=False)
    if handles := ax.get_legend_handles_labels()[0]:
        ax.legend(
            handles=handles,
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=len(page.colours),
            frameon=False,
            borderpad=0.2,
            borderaxespad=0,
        )
