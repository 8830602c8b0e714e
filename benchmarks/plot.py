"""Draw the times that `python -m benchmarks --json FILE` wrote, beside their floors and anchors."""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("reports", type=Path, nargs="+")
    options = parser.parse_args()
    reports = [json.loads(path.read_text()) for path in options.reports]
    results = [result for report in reports for result in report["results"]]
    devices = np.array([report["device"] for report in reports for _ in report["results"]])

    def milliseconds(key: str) -> np.ndarray:
        return 1e3 * np.array([result[key] for result in results], float)

    figure = Figure(figsize=(10, 1 + 0.2 * len(results)), layout="constrained")
    ax, rows = figure.subplots(), np.arange(len(results))
    ax.hlines(rows, milliseconds("floor_seconds"), milliseconds("seconds"), "0.8", zorder=1)
    ax.plot(milliseconds("floor_seconds"), rows, "|", color="0.4", label="floor")
    ax.plot(milliseconds("anchor_seconds"), rows, "x", color="C3", label="anchor")
    for device in dict.fromkeys(devices):
        own = devices == device
        ax.plot(milliseconds("seconds")[own], rows[own], "o", label=f"jaxalg, {device}")
    names = [f"{result['family']:<14}{result['name']:<46}" for result in results]
    ax.set_yticks(rows, names, family="monospace", fontsize=8, parse_math=False)
    ax.set(xscale="log", xlabel="milliseconds", ylim=(len(rows), -1))
    ax.grid(axis="x", color="0.92")
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    figure.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
