"""Make the tables and the picture of docs/performance.md from the JSON in benchmarks/results."""

import json
import re
from pathlib import Path
from typing import Any

from benchmarks.tables import as_table, compared_seconds
from benchmarks.timer import Result

RESULTS = Path(__file__).with_name("results")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
PICTURE = PAGE.with_suffix(".png")

# A table's mark names its file and its family, and then any optional columns.
TABLE = re.compile(r"(<!-- (gpu|cpu) (\w+)(.*) -->\n)(?s:.*?)(<!-- end -->)")
OPTIONAL = {"rate": "A second", "memory": "Memory"}


def _reports(platform: str) -> dict[str, Any]:
    return json.loads((RESULTS / f"{platform}.json").read_bytes())


def _results(report: dict[str, Any]) -> list[Result]:
    return [Result(**row) for row in report["results"]]


def with_tables(page: str) -> str:
    def filled(mark: re.Match[str]) -> str:
        start, platform, family, wanted, end = mark.groups()
        report = _reports(platform)[family]
        left_out = [heading for name, heading in OPTIONAL.items() if name not in wanted.split()]
        left_out += ["Floor"] * (platform == "cpu")
        device = "a CPU" if platform == "cpu" else f"one {report['device']}"
        caption = f"These are on {device}, with JAX {report['jax']}."
        return f"{start}\n{caption}\n\n{as_table(_results(report), left_out)}\n{end}"

    return TABLE.sub(filled, page)


def draw(path: Path) -> None:
    """A bar for each result on the GPU that has a peer, against the fastest of them."""
    from matplotlib.figure import Figure

    rows = [
        (result, min(result.peer_seconds, key=result.peer_seconds.__getitem__))
        for report in _reports("gpu").values()
        for result in _results(report)
        if result.peer_seconds
    ]
    ratios = [result.peer_seconds[peer] / compared_seconds(result) for result, peer in rows]
    figure = Figure(figsize=(12, 1 + 0.2 * len(rows)), layout="constrained")
    ax, places = figure.subplots(), range(len(rows))
    ax.barh(
        places, [x - 1 for x in ratios], left=1, color=["C0" if x > 1 else "C3" for x in ratios]
    )
    labels = [result.name.replace("`", "") for result, _ in rows]
    ax.set_yticks(places, labels, fontsize=8, parse_math=False)
    for place, ratio, (_, peer) in zip(places, ratios, rows, strict=True):
        label = f" {ratio:.1f}, {peer}".replace("`", "")
        ax.text(max(ratio, 1), place, label, fontsize=7, va="center", parse_math=False)
    ax.set(xscale="log", xlim=(min(ratios) / 1.5, 40 * max(ratios)), ylim=(len(rows), -1))
    ax.set_xlabel("The peer's time, divided by ours on a GPU")
    ax.axvline(1, color="0.3", linewidth=0.8)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text("utf-8")), "utf-8")
    draw(PICTURE)
