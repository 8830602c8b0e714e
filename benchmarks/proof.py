"""A STARK proof of 200 cubic constraints on 64 columns: outside jit, inside it, and by step."""

import argparse
import contextlib
import functools
import math
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax

from benchmarks.stark import (
    OPS_PER_PERMUTATION,
    PRODUCTS_PER_SECOND,
    instructions,
    poseidon2_seconds,
    word_bytes,
)
from benchmarks.timer import BYTES_PER_SECOND, INT32_OPS_PER_SECOND, Case, measure, median_seconds
from jaxalg import stark
from jaxalg.stark._proof import prover, tables

SIZES: Any = {"blowup": 2, "arity": 2, "final_length": 8, "queries": 100, "query_bits": 16}
PROTOCOLS = {
    "goldilocks": stark.Plonky3(hash="keccak", extension=3, **SIZES),
    "koalabear": stark.Plonky3(hash="poseidon2", extension=4, field=stark.KoalaBear, **SIZES),
}
STEPS = [
    (prover, "coefficients_of"),
    (tables, "extended"),
    (tables, "_tree"),
    (prover, "quotient_parts"),
    (prover, "evaluated"),
    (prover, "deep_layer"),
    (prover, "prove_layers"),
]


def wide_air(row: Any, next_row: Any, public: Any) -> list[Any]:
    """Column 32 + i is the product of columns i and i + 1, so two products of four agree."""

    def product(r: Any, i: int, j: int) -> Any:
        return r[32 + i] * r[j] * r[(j + 1) % 32]

    pairs = ((next_row if k % 2 else row, k % 32, (k + 1 + k // 32) % 32) for k in range(200))
    return [product(r, i, j) - product(r, j, i) for r, i, j in pairs]


@functools.partial(jax.jit, static_argnums=(0, 1))
def wide_trace(rows: int, field: Any) -> Any:
    free = field.random(jax.random.key(0), (32, rows))
    return stark.concatenate([free, free * stark.roll(free, -1, 0)])


def _floors(n: int, protocol: Any) -> dict[str, float]:
    """In the order of the calls. Transforms and weighted sums count their memory alone."""

    field, degree, is_keccak = protocol.field, protocol.extension, protocol.hash == "keccak"
    product = 1 / PRODUCTS_PER_SECOND if is_keccak else instructions(field, 1, 0)

    def moving(words: float) -> float:
        return word_bytes(field) * words / BYTES_PER_SECOND

    def hashing(permutations: float) -> float:
        keccak = OPS_PER_PERMUTATION / INT32_OPS_PER_SECOND
        return permutations * (keccak if is_keccak else poseidon2_seconds(field))

    return {
        "interpolate the trace": moving(64 * 2 * n),
        "extend it": moving(64 * 3 * n),
        "its tree": hashing(2 * n * (5 if is_keccak else 9)),
        "constraints, and the quotient's parts": 2 * n * 200 * 4 * product,
        "extend the parts": moving(2 * degree * 3 * n),
        "their tree": hashing(2 * n * 2),
        "values at z": moving((64 + 2 * degree) * n),
        "DEEP quotient": moving((64 + 3 * degree) * 2 * n),
        "FRI, grinding and its queries": hashing(4 * n + 2**16),
    }


def _whole(rows: int, protocol: Any) -> Case:
    columns, trace = 64, jax.block_until_ready(wide_trace(rows, protocol.field))
    return Case(
        f"stark.prove, 2^{rows.bit_length() - 1} x {columns}",
        lambda trace: stark.prove(wide_air, trace, [], protocol),
        (trace,),
        lambda proof: stark.verify_proof(wide_air, proof, [], protocol, columns=columns, rows=rows),
        rows,
        "rows",
        sum(_floors(rows, protocol).values()),
    )


def _steps(whole: Case) -> list[float]:
    """Each step as a program of its own, on the arguments that it has in a proof."""
    seconds = []

    def timed(step: Callable[..., Any], *args: Any) -> Any:
        leaves, structure = jax.tree.flatten(args)

        def alone(arrays: dict[int, jax.Array]) -> Any:
            return step(*structure.unflatten(arrays.get(k, x) for k, x in enumerate(leaves)))

        def is_right(found: Any) -> bool:
            return all(jax.tree.leaves(jax.tree.map(lambda x, y: (x == y).all(), found, result)))

        arrays, result = (
            {k: x for k, x in enumerate(leaves) if isinstance(x, jax.Array)},
            step(*args),
        )
        seconds.append(
            measure(whole._replace(f=alone, args=(arrays,), is_right=is_right))["seconds"]
        )
        return result

    with contextlib.ExitStack() as stack:
        for module, name in STEPS:
            stack.enter_context(
                mock.patch.object(module, name, functools.partial(timed, getattr(module, name)))
            )
        stack.enter_context(mock.patch.object(prover, "ONE_PROGRAM_ROWS", math.inf))
        proof = whole.f(*whole.args)
    if not whole.is_right(proof):
        raise SystemExit("the proof by steps is wrong")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proof", description=__doc__)
    parser.add_argument("bits", type=int, help="the logarithm of the rows")
    parser.add_argument("way", choices=("eager", "jit", "steps"), help="each needs a fresh process")
    parser.add_argument("field", choices=PROTOCOLS, nargs="?", default="goldilocks")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    whole = _whole(2**options.bits, protocol := PROTOCOLS[options.field])
    print(f"{jax.devices()[0].device_kind}; {whole.name}; floor {whole.floor_seconds * 1e3:.2f} ms")
    extended, start = (
        word_bytes(protocol.field) * 64 * protocol.blowup * whole.work,
        time.perf_counter(),
    )
    if options.way == "steps":
        for (name, floor), seconds in zip(
            _floors(int(whole.work), protocol).items(), _steps(whole), strict=True
        ):
            print(f"{name:<40} {seconds * 1e3:8.2f} ms, floor {floor * 1e3:6.2f} ms")
    elif options.way == "jit":
        result = measure(whole)
        print(f"compiling {result['compile_seconds']:.1f} s, then {result['seconds'] * 1e3:.2f} ms")
        print(f"peak {result['peak_bytes'] / extended:.2f} times the extended trace")
    else:
        proof, first = jax.block_until_ready(whole.f(*whole.args)), time.perf_counter() - start
        if not whole.is_right(proof):
            raise SystemExit("the proof is wrong")
        later, check = (
            median_seconds(f)
            for f in (
                lambda: jax.block_until_ready(whole.f(*whole.args)),
                lambda: whole.is_right(proof),
            )
        )
        print(f"first call {first:.1f} s, then {later * 1e3:.2f} ms")
        print(f"{len(proof.to_bytes())} bytes, verified in {check * 1e3:.0f} ms")
        if memory := jax.devices()[0].memory_stats():
            print(f"peak {memory['peak_bytes_in_use'] / extended:.2f} times the extended trace")


if __name__ == "__main__":
    main()
