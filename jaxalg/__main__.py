"""Take a tour: run each algorithm on JAX's default device, and check it against a known result."""

import argparse
import signal
import sys
import time
import timeit
from collections.abc import Iterable, Sequence

import jax

import jaxalg
from jaxalg._backend import SERIAL, default_device, kernels_in, place_for_warps
from jaxalg._tour import Stop, stops
from jaxalg.ext import _command


def _visit(stop: Stop) -> bool:
    args, start = jax.device_put(stop.args), time.perf_counter()
    if stop.is_host_step:
        run, (threads, device) = stop.f, place_for_warps()
        kernels = "" if threads is SERIAL else "those of its engine"
    else:
        run = jax.jit(stop.f).lower(*args).compile()
        kernels, device = ", ".join(kernels_in(run.as_text() or "")), default_device()
    result = jax.device_get(run(*args))
    first = time.perf_counter() - start
    holds = bool(stop.holds(result))
    warm = min(timeit.repeat(lambda: jax.block_until_ready(run(*args)), number=1, repeat=3))
    print(f"{'ok' if holds else 'WRONG':<6}{stop.name:<21}{stop.claim}")
    print(
        f"{'':<27}{warm * 1e3:.2f} ms on {device}, after a first call of {first:.1f} s; "
        f"{f'Pallas: {kernels}' if kernels else 'portable XLA'}",
        flush=True,
    )
    return holds


def tour(route: Iterable[Stop]) -> None:
    print(f"jaxalg {jaxalg.__version__}, JAX {jax.__version__}, {jax.devices()[0].device_kind}\n")
    if wrong := [stop.name for stop in route if not _visit(stop)]:
        sys.exit(f"\nWrong results from {', '.join(wrong)}.")
    print("\nEvery result is right.")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m jaxalg", description=__doc__)
    parser.add_argument("--version", action="version", version=f"jaxalg {jaxalg.__version__}")
    commands = parser.add_subparsers(dest="command", title="instead of the tour")
    summary = "resolve a module, and print the dimensions of its Ext"
    _command.configure(commands.add_parser("ext", help=summary, description=summary))
    options = parser.parse_args(arguments)
    jaxalg.keep_programs()
    try:
        if options.command == "ext":
            _command.run(options)
        else:
            jax.config.update("jax_enable_x64", True)
            tour(stops())
    except KeyboardInterrupt:
        is_saved = getattr(options, "checkpoint", None)
        print("\nInterrupted." + " Run it again to resume." * bool(is_saved), file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
