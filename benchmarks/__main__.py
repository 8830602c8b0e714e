"""Check and time jaxalg on JAX's default device: at full size on a GPU, and smaller on a CPU."""

import argparse
import importlib
import json
import os
from pathlib import Path
from typing import Any

import jax

import jaxalg
from benchmarks import cupy_peer
from benchmarks.tables import as_line
from benchmarks.timer import Result, checked, timed

FAMILIES = [
    *("gf2", "codes", "steenrod", "ext", "stark", "proof", "combinatorics", "lattice", "closest"),
    *("reduction", "sparse", "pivoting", "notebook", "first"),
]


def report_of(results: list[Result]) -> dict[str, Any]:
    rows = [{key: x for key, x in result._asdict().items() if x} for result in results]
    return {"device": jax.devices()[0].device_kind, "jax": jax.__version__, "results": rows}


def _run(family: str) -> dict[str, Any]:
    results, is_full = [], jax.default_backend() == "gpu"
    for case in importlib.import_module(f"benchmarks.{family}").cases(is_full):
        results.append(case if isinstance(case, Result) else timed(checked(case)))
        print(as_line(results[-1]), flush=True)
    return report_of(results)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("family", nargs="?", choices=FAMILIES, help="all of them by default")
    add("--json", type=Path, metavar="FILE", help="gets these families, and keeps its others")
    add("--implementation", choices=("auto", "xla", "pallas"), default="auto")
    add("--peer", type=Path, metavar="FILE", help="kernel_babai.py of ePrint 2025/1990, to time")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # fresh processes need the GPU too
    if options.peer:
        cupy_peer.load(options.peer)
    jax.config.update("jax_enable_x64", True)

    print(f"{jax.devices()[0].device_kind}, jaxalg {jaxalg.__version__}, JAX {jax.__version__}")
    reports = (
        json.loads(options.json.read_bytes()) if options.json and options.json.exists() else {}
    )
    with jaxalg.implementation(options.implementation):
        for family in [options.family] if options.family else FAMILIES:
            reports[family] = _run(family)
            if options.json:
                options.json.write_text(json.dumps(reports, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
