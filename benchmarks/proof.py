"""A STARK proof of 200 cubic constraints on 64 columns, whole and by step."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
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
from benchmarks.timer import BYTES_PER_SECOND, INT32_OPS_PER_SECOND, Case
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


def _whole(bits: int, protocol: Any) -> Case:
    columns, rows, trace = 64, 2**bits, wide_trace(2**bits, protocol.field)
    return Case(
        f"A proof of 2^{bits} rows over {protocol.field.__name__}, under `jit`",
        lambda trace: stark.prove(wide_air, trace, [], protocol),
        (trace,),
        lambda proof: stark.verify_proof(wide_air, proof, [], protocol, columns=columns, rows=rows),
        rows,
        "rows",
        sum(_floors(rows, protocol).values()),
    )


def _steps(whole: Case, protocol: Any) -> list[Case]:
    """Each step as a program of its own, on the arguments that it has in a proof."""
    steps: list[Case] = []
    floors = iter(_floors(int(whole.work), protocol).items())

    def noted(step: Callable[..., Any], *args: Any) -> Any:
        leaves, structure = jax.tree.flatten(args)

        def alone(arrays: dict[int, jax.Array]) -> Any:
            return step(*structure.unflatten(arrays.get(k, x) for k, x in enumerate(leaves)))

        def is_right(found: Any) -> bool:
            return all(jax.tree.leaves(jax.tree.map(lambda x, y: (x == y).all(), found, result)))

        arrays = {k: x for k, x in enumerate(leaves) if isinstance(x, jax.Array)}
        result, (name, floor) = step(*args), next(floors)
        steps.append(Case(f"Step: {name}", alone, (arrays,), is_right, *whole[4:6], floor))
        return result

    with contextlib.ExitStack() as stack:
        for module, name in STEPS:
            stack.enter_context(
                mock.patch.object(module, name, functools.partial(noted, getattr(module, name)))
            )
        stack.enter_context(mock.patch.object(prover, "ONE_PROGRAM_ROWS", math.inf))
        proof = whole.f(*whole.args)
    if not whole.is_right(proof):
        raise SystemExit("the proof by steps is wrong")
    return steps


def cases(full: bool) -> Iterator[Case]:
    goldilocks, koalabear = PROTOCOLS.values()
    yield (whole := _whole(20 if full else 10, goldilocks))
    if full:
        yield from _steps(whole, goldilocks)
        yield _whole(23, goldilocks)
        yield _whole(20, koalabear)
