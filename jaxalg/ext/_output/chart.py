"""Adams charts."""

import importlib.util
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxalg.steenrod import A
from jaxalg.steenrod._core import window_of

if TYPE_CHECKING:
    from jaxalg.ext._resolution import Resolution

COLOURS = "#222222", "#2166ac", "#d6604d"  # of h0, h1 and h2
MARGIN = 0.9  # inches, for the labels and the title
POINTS = 72  # in an inch


def _places(stem: int, s: int, count: int) -> np.ndarray:
    """The dots of a bidegree fill it row by row, tilted so that lines between them stay apart."""
    across = count if count <= 3 else int(np.ceil(np.sqrt(count)))
    row, column = np.divmod(np.arange(count), across)
    x, y = column - column.max() / 2, row - row.max() / 2
    gap = min(0.3, 0.86 / across)
    return np.stack([stem + gap * x, s + gap * (y - 0.25 * x)], axis=1)


def require_matplotlib() -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise ImportError("charts need matplotlib: pip install 'jaxalg[charts]'")


def draw(resolution: "Resolution", stems: range, top: int, ax: Any) -> Any:
    require_matplotlib()
    from matplotlib import collections, patches, pyplot, ticker

    if ax is None:
        cell = np.clip(11 / len(stems), 0.24, 0.45)
        size = max(cell * len(stems), 3) + MARGIN, cell * (top + 1) + MARGIN
        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    box = ax.get_window_extent()
    cell = min(box.width / len(stems), box.height / (top + 1)) / ax.figure.dpi * POINTS

    dots = {at: _places(*at, count) for at, count in resolution.dimensions().items()}
    module = resolution.module
    for i, colour in enumerate(COLOURS):
        if not window_of(module.algebra).contains((2**i,)):
            continue
        lines = [
            (dots[stem, s][j], dots[stem + 2**i - 1, s + 1][k])
            for stem, s in dots
            if (stem + 2**i - 1, s + 1) in dots and stems[0] - 2**i < stem <= stems[-1] and s <= top
            for j, k in np.argwhere(resolution.h_products(i, stem, s))
        ]
        style = {"colors": colour, "linewidths": min(cell / 28, 1.1), "zorder": 3 - i / 10}
        ax.add_collection(collections.LineCollection(lines, label=f"$h_{i}$", **style))

    shown = [x for (stem, s), x in dots.items() if stem in stems and s <= top]
    radii = [min(0.11, 0.16 / np.sqrt(len(x))) for x in shown for _ in x]
    centres = np.concatenate([np.zeros((0, 2)), *shown])
    sizes = 2 * np.array(radii)
    ax.add_collection(
        collections.EllipseCollection(
            sizes,
            sizes,
            0,
            units="xy",
            offsets=centres,
            offset_transform=ax.transData,
            color="black",
            linewidth=0,
            zorder=4,
        )
    )

    for s in range(top + 1):  # what is not computed must not pass for zero
        if unknown := [stem for stem in stems if not resolution.is_computed(stem, s)]:
            corner = unknown[0] - 0.5, s - 0.5
            ax.add_patch(patches.Rectangle(corner, len(unknown), 1, color="0.85", linewidth=0))

    ax.set(xlim=(stems[0] - 0.5, stems[-1] + 0.5), ylim=(-0.5, top + 0.5), aspect="equal")
    ax.set(xlabel="stem", ylabel="filtration", axisbelow=True)
    step = next(k for k in (1, 2, 4, 8, 16, 32, 64, 128) if k * cell >= 40 or k == 128)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(ticker.MultipleLocator(step))
    ax.grid(color="0.9", linewidth=0.6)
    over = "" if module.algebra == A() else f" over {module.algebra}"
    ax.set_title(f"Ext of {module.name}{over}", parse_math=False)
    if handles := ax.get_legend_handles_labels()[0]:
        ax.legend(
            handles=handles,
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=3,
            frameon=False,
            borderpad=0.2,
            borderaxespad=0,
        )
    return ax
