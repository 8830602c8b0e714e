"""Time a cold resolution of the sphere, compilation included, and check its dimensions."""

import argparse
import time
from pathlib import Path

import jax
import numpy as np

from jaxalg import ext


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
