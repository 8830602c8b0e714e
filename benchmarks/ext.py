"""Time a cold resolution of the sphere, compilation included, and check its dimensions."""

import argparse
import time
from pathlib import Path

import jax
import numpy as np

from jaxalg import ext, steenrod


def broken_theorems(dimensions: dict[tuple[int, int], int], stem: int, top: int) -> list[str]:
    """Those that the dimensions of Ext, through a stem and a top filtration, contradict."""
    hopf = [2**i - 1 for i in range(9)]
    pairs = [x + y for i, x in enumerate(hopf) for j, y in enumerate(hopf[: i + 1]) if j != i - 1]
    lines = {(n, s): 1 for s, stems in enumerate([[0], hopf, pairs][: top + 1]) for n in stems}

    # The resolution is exact, so in each positive degree its alternating sum is zero. Above the
    # top filtration, the vanishing line leaves only the h0 tower below degree 3 * top.
    degrees = range(1, min(stem + 2, 3 * top))
    known = dimensions | {(0, s): 1 for s in degrees if s > top}

    def euler_characteristic(t: int) -> int:
        parts = ((s, size, t - n - s) for (n, s), size in known.items() if n + s <= t)
        return sum((-1) ** s * size * steenrod.dimension(rest) for s, size, rest in parts)

    lowest = {(n, s): size for (n, s), size in dimensions.items() if s < 3}
    holds = {
        "Adams's first three lines": lowest == {at: 1 for at in lines if at[0] <= stem},
        "Adams's vanishing line": not any(0 < n < 2 * s - 3 for n, s in dimensions),
        "the Euler characteristic": not any(map(euler_characteristic, degrees)),
    }
    return [name for name, is_true in holds.items() if not is_true]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ext", description=__doc__)
    parser.add_argument("stem", type=int)
    parser.add_argument("filtration", type=int)
    parser.add_argument(
        "--table", type=Path, help="a CSV of stem,s,dim that is complete up to its highest stem + s"
    )
    options = parser.parse_args()
    device = jax.devices()[0]

    start = time.perf_counter()
    resolution = ext.resolve(ext.sphere(), options.stem, options.filtration)
    seconds = time.perf_counter() - start

    if broken := broken_theorems(resolution.dimensions(), options.stem, options.filtration):
        raise SystemExit(f"the dimensions contradict {' and '.join(broken)}")
    print("the first three lines, the vanishing line and the Euler characteristic are right")
    if options.table:
        rows = np.loadtxt(options.table, int, delimiter=",", skiprows=1)
        known = {(stem, s): size for stem, s, size in rows.tolist()}
        highest = max(map(sum, known))
        covered = [
            x for x in np.ndindex(options.stem + 1, options.filtration + 1) if sum(x) <= highest
        ]
        if wrong := [x for x in covered if resolution.dimension(*x) != known.get(x, 0)]:
            raise SystemExit(f"wrong dimensions at {wrong}")
        print(f"{len(covered)} bidegrees agree with the table")
    print(f"{resolution}\n{seconds:.1f} s on {device.device_kind}, JAX {jax.__version__}")
    if memory := device.memory_stats():
        print(f"{memory['peak_bytes_in_use'] / 1e9:.1f} GB at the peak")


if __name__ == "__main__":
    main()
