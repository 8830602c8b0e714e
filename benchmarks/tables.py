"""Results as text: a line for the terminal, and a table for the manual."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from benchmarks.timer import Result


def _three_digits(x: float) -> str:
    return np.format_float_positional(x, 3, unique=False, fractional=False, trim="-")


def as_time(seconds: float) -> str:
    return (
        f"{_three_digits(seconds)} s" if seconds >= 0.9995 else f"{_three_digits(seconds * 1e3)} ms"
    )


def _cells(result: Result) -> dict[str, str]:
    times = {"Time": result.seconds, **result.other_seconds, "Floor": result.floor_seconds}
    cells = {heading: as_time(x) for heading, x in times.items() if x is not None}
    if result.rate:
        cells["A second"] = re.sub(r"e\+0?", "e", "{:.1e} {}".format(*result.rate))
    if result.peak_bytes:
        cells["Memory"] = f"{_three_digits(result.peak_bytes / 1e6)} MB"
    return cells


def as_line(result: Result) -> str:
    cells = "; ".join(f"{heading.lower()} {x}" for heading, x in _cells(result).items())
    peers = (f"\n    {name}: {as_time(x)}" for name, x in result.peer_seconds.items())
    return f"{result.name}: {cells}{''.join(peers)}"


def compared_seconds(result: Result) -> float:
    """Ours, by the peers' method."""
    return result.other_seconds.get("Waiting for each", result.seconds)


def _rows(result: Result) -> Iterator[dict[str, str]]:
    """One for each peer. The time of one that beats us is bold."""
    own = {"Work": result.name, **_cells(result)}
    for name, x in result.peer_seconds.items():
        bold = "**" * (x < compared_seconds(result))
        yield own | {"Peer": name, "Its time": f"{bold}{as_time(x)}{bold}"}
        own = {}
    if own:
        yield own


def as_table(results: Sequence[Result], left_out: Collection[str]) -> str:
    rows = [row for result in results for row in _rows(result)]
    others = dict.fromkeys(heading for result in results for heading in result.other_seconds)
    order = "Work", "Time", *others, "A second", "Floor", "Memory", "Peer", "Its time"
    headings = [x for x in order if x not in left_out and any(x in row for row in rows)]
    lines = [
        headings,
        ["---"] * len(headings),
        *([row.get(x, "") for x in headings] for row in rows),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
