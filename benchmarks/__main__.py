"""Check and time jaxalg on JAX's default device: at full size on a GPU, and smaller on a CPU."""

import argparse
import json
import platform
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np

import jaxalg
from benchmarks import codes, combinatorics, cupy_peer, gf2, lattice, sparse, stark, steenrod
from benchmarks.timer import measure

FAMILIES = {
    m.__name__.split(".")[-1]: m.cases
    for m in (gf2, codes, steenrod, stark, combinatorics, lattice, sparse)
}
ROW = "{:<46} {:>9} {:>21} {:>10} {:>11} {:>9} {:>8}"


def _row(result: dict[str, Any]) -> str:
    peers = (f"\n  {name:<44} {s * 1e3:9.3f}" for name, s in result["peer_seconds"].items())
    return ROW.format(
        result["name"],
        f"{result['seconds'] * 1e3:.3f}",
        f"{result['rate']:.3g} {result['unit']}",
        f"{result['anchor_rate']:.3g}" if result["anchor_rate"] else "-",
        f"{result['floor_rate']:.3g}",
        f"{result['compile_seconds']:.1f}",
        f"{result['peak_bytes'] / 1e6:.0f}",
    ) + "".join(peers)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("family", nargs="?", choices=FAMILIES, help="all of them by default")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--implementation", choices=("auto", "xla", "pallas"), default="auto")
    parser.add_argument(
        "--peer", type=Path, metavar="FILE", help="kernel_babai.py of ePrint 2025/1990, to time too"
    )
    options = parser.parse_args()
    if options.peer:
        cupy_peer.load(options.peer)
    jax.config.update("jax_enable_x64", True)

    device = jax.devices()[0]
    versions = {m.__name__: m.__version__ for m in (jaxalg, jax, jaxlib, np)}
    report: dict[str, Any] = {
        "device": device.device_kind,
        "runtime": device.client.platform_version,
        "implementation": options.implementation,
        "versions": {"python": platform.python_version(), **versions},
        "results": [],
    }
    print(f"{device.device_kind}; " + ", ".join(f"{k} {v}" for k, v in report["versions"].items()))
    print(ROW.format("", "ms", "rate", "anchor", "H200 floor", "compile s", "peak MB"))
    with jaxalg.implementation(options.implementation):
        for family in [options.family] if options.family else FAMILIES:
            for case in FAMILIES[family](device.platform == "gpu"):
                report["results"].append({"family": family, **measure(case)})
                print(_row(report["results"][-1]), flush=True)
                if options.json:
                    options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
