"""Time a cold resolution of the sphere, and its d2 or products, and check them."""

import argparse
import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from benchmarks.data import DATA
from benchmarks.tables import as_line
from benchmarks.timer import Result, in_a_fresh_process
from jaxalg import ext, steenrod
from jaxalg.ext._modules.span import rank

# The arguments of each job, with its anchors.
ON_A_GPU: dict[str, dict[str, float]] = {
    "130 70": {"`sseq` on an H200, for s up to 152": 44},
    "150 80": {"`sseq` on an H200, for an unstated s": 242},
    "200 110": {"`sseq` on 128 cores and several H200": 1768},
    "220 115": {},
    "110 60 --d2": {},
    "110 60 --products": {},
    "239 62 --prime 3": {"Nassau's program on another machine, in CPU seconds": 56.6},
    "500 129 --prime 3": {},
}
ON_A_CPU: dict[str, dict[str, float]] = {
    "60 35": {},
    "78 78 --max-degree 78 --d2": {"SSeqCpp on another machine, in CPU seconds": 85},
    "70 70 --max-degree 70 --products": {"SSeqCpp on another machine, in CPU seconds": 3.8},
    "239 62 --prime 3": {"Nassau's program on another machine, in CPU seconds": 56.6},
}


def _first_lines(p: int) -> list[list[int]]:
    """The internal degrees of Ext in filtrations 0 to 2, by Adams and by Liulevicius."""
    h = [p**i * (2 * p - 2 if p > 2 else 1) for i in range(9)]
    if p == 2:
        return [[0], h, [x + y for i, x in enumerate(h) for y in h[: i + 1] if 2 * y != x]]
    products = [2, *(1 + x for x in h[1:]), *(x + y for x in h for y in h if x > p * y)]
    return [
        [0],
        [1, *h],
        [*products, 2 * h[0] + 1, *(k * x for x in h for k in (p, p + 2, 2 * p + 1))],
    ]


def broken_theorems(
    dimensions: dict[tuple[int, int], int], stem: int, top: int, prime: int = 2
) -> list[str]:
    """Those that the dimensions of Ext, through a stem and a top filtration, contradict."""
    lines = {(t - s, s): 1 for s, line in enumerate(_first_lines(prime)[: top + 1]) for t in line}
    slope, lag = 2 * prime - 2, 3 if prime == 2 else 2

    # The resolution is exact, so in each positive degree its alternating sum is zero. Above the
    # top filtration, the vanishing line leaves only the tower in stem 0 in these degrees.
    degrees = range(1, min(stem + 2, (slope + 1) * top))
    known = dimensions | {(0, s): 1 for s in degrees if s > top}
    sizes = [steenrod.dimension(n, prime=prime) for n in range(degrees.stop)]

    def euler_characteristic(t: int) -> int:
        parts = ((s, size, t - n - s) for (n, s), size in known.items() if n + s <= t)
        return sum((-1) ** s * size * sizes[rest] for s, size, rest in parts)

    lowest = {(n, s): size for (n, s), size in dimensions.items() if s < 3}
    holds = {
        "the first three lines": lowest == {at: 1 for at in lines if at[0] <= stem},
        "the vanishing line": not any(0 < n < slope * s - lag for n, s in dimensions),
        "the Euler characteristic": not any(map(euler_characteristic, degrees)),
    }
    return [name for name, is_true in holds.items() if not is_true]


def broken_by_d2(sphere: ext.Resolution, stem: int, top: int) -> list[str]:
    """The laws that d2 breaks, on the classes through a stem and a top filtration."""

    def is_inside(n: int, s: int) -> bool:
        return sphere.is_computed(n - 1, s + 2) and n <= stem and s <= top

    def is_linear(i: int, n: int, s: int) -> bool:
        one_way = sphere.h_products(i, n, s) @ sphere.d2(n + 2**i - 1, s + 1)
        return not ((one_way + sphere.d2(n, s) @ sphere.h_products(i, n - 1, s + 2)) % 2).any()

    bidegrees, h = [at for at in sphere.dimensions() if is_inside(*at)], sphere.h
    holds = {
        "d2 d2 = 0": not any(
            (sphere.d2(n, s) @ sphere.d2(n - 1, s + 2) % 2).any()
            for n, s in bidegrees
            if is_inside(n - 1, s + 2)
        ),
        "linearity over h0 to h3": all(
            is_linear(i, n, s)
            for i in range(4)
            for n, s in bidegrees
            if is_inside(n + 2**i - 1, s + 1)
        ),
        "Adams's differentials": all(
            h(i).d2() == h(0) * h(i - 1) ** 2 for i in range(4, 9) if is_inside(2**i - 1, 1)
        ),
    }
    return [name for name, is_true in holds.items() if not is_true]


def _commuting_pairs(table: dict[ext.Class, dict[tuple[int, int], np.ndarray]], prime: int) -> int:
    """The two orders of a product come from different chain maps."""

    def product(a: ext.Class, b: ext.Class, sign: int = 1) -> list[int]:
        return (sign * np.array(b.coefficients) @ table[a][b.stem, b.s] % prime).tolist()

    pairs = [(a, b) for a, b in itertools.combinations(table, 2) if (b.stem, b.s) in table[a]]
    if wrong := [
        (a, b) for a, b in pairs if product(a, b) != product(b, a, (-1) ** (a.stem * b.stem))
    ]:
        raise SystemExit(f"these do not commute: {wrong}")
    return len(pairs)


def _read(path: Path) -> dict[tuple[int, int], int]:
    return {(n, s): x for n, s, x in np.loadtxt(path, int, delimiter=",", skiprows=1).tolist()}


def _check_dimensions(sphere: ext.Resolution, options: argparse.Namespace) -> None:
    if options.max_degree is None:
        stem, top = options.stem, options.filtration
        inside = {(n, s): x for (n, s), x in sphere.dimensions().items() if n <= stem and s <= top}
        if broken := broken_theorems(inside, stem, top, options.prime):
            raise SystemExit(f"the dimensions contradict {' and '.join(broken)}")
        print("the first three lines, the vanishing line and the Euler characteristic are right")
    if options.table:
        known = _read(options.table)
        highest = max(map(sum, known))
        covered = [
            x for x in np.ndindex(highest, highest) if sum(x) <= highest and sphere.is_computed(*x)
        ]
        if wrong := [x for x in covered if sphere.dimension(*x) != known.get(x, 0)]:
            raise SystemExit(f"wrong dimensions at {wrong}")
        print(f"{len(covered)} bidegrees agree with the table")


def _check_d2(sphere: ext.Resolution, options: argparse.Namespace) -> None:
    if broken := broken_by_d2(sphere, options.stem, options.filtration):
        raise SystemExit(f"d2 contradicts {' and '.join(broken)}")
    print("d2 d2 = 0, linearity over h0 to h3 and Adams's differentials hold")
    if options.ranks:
        known = _read(options.ranks)
        last = min(max(known)[0], options.stem)
        found = {
            (n, s): rank(sphere.d2(n, s))
            for n, s in sphere.dimensions()
            if n <= last and s <= options.filtration and sphere.is_computed(n - 1, s + 2)
        }
        wrong = {at: (x, known.get(at, 0)) for at, x in found.items() if x != known.get(at, 0)}
        if wrong:
            raise SystemExit(f"these ranks of d2 differ, as (ours, the table's): {wrong}")
        print(f"{len(found)} ranks of d2 agree with the table")


def _measured(arguments: Sequence[str] | None) -> Result:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ext", description=__doc__)
    add = parser.add_argument
    add("stem", type=int)
    add("filtration", type=int)
    add("--prime", type=int, default=2)
    add("--max-degree", type=int, metavar="T", help="the last internal degree")
    add("--d2", action="store_true", help="also find d2")
    add("--products", action="store_true", help="also find all products by indecomposables")
    add("--table", type=Path, help="a CSV of stem,s,dim, complete up to its highest stem + s")
    add("--ranks", type=Path, help="a CSV of stem,s,rank of d2, complete up to its last stem")
    options = parser.parse_args(arguments)
    device = jax.devices()[0]

    start = time.perf_counter()
    sphere = ext.resolve(
        ext.sphere(prime=options.prime),
        options.stem,
        options.filtration,
        max_degree=options.max_degree,
        d2=options.d2,
    )
    products = sphere.product_table() if options.products else {}
    seconds, memory = time.perf_counter() - start, device.memory_stats() or {}

    _check_dimensions(sphere, options)
    if options.d2:
        _check_d2(sphere, options)
    if products:
        pairs = _commuting_pairs(products, options.prime)
        print(f"{len(products)} indecomposables; {pairs} pairs commute")
    work = "All products" if products else "d2" if options.d2 else "Resolving"
    work += f" at {options.prime}" * (options.prime > 2)
    extent = f"stem {options.stem}, s up to {options.filtration}"
    extent = f"internal degree {options.max_degree}" if options.max_degree else extent
    return Result(f"{work} through {extent}", seconds, peak_bytes=memory.get("peak_bytes_in_use"))


def cases(full: bool) -> Iterator[Result]:
    table = DATA / "steenrod" / "ext" / "ext_S_2_t234.csv"
    ranks = DATA / "steenrod" / "secondary" / "d2_rank_S0_chart_stem110.csv"
    tables = [f"--table={table}", f"--ranks={ranks}"] if table.exists() else []
    for job, anchors in (ON_A_GPU if full else ON_A_CPU).items():
        own = [] if "--prime" in job else tables
        yield in_a_fresh_process(_measured, job.split() + own)._replace(peer_seconds=anchors)


if __name__ == "__main__":
    print(as_line(_measured(None)))
