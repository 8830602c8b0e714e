"""STARK proofs: of the standard AIRs, of a machine, and of 200 cubic constraints by step."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np

from benchmarks.stark import (
    OPS_PER_PERMUTATION,
    PRODUCTS_PER_SECOND,
    instructions,
    poseidon2_seconds,
    word_bytes,
)
from benchmarks.timer import BYTES_PER_SECOND, INT32_OPS_PER_SECOND, Case, Result, median_seconds
from jaxalg import stark
from jaxalg.stark._proof import commitments
from jaxalg.stark._prover import prover, rounds
from tests.stark import small_machine, standard_airs

SIZES: Any = {"blowup": 2, "arity": 2, "final_length": 8, "queries": 100, "query_bits": 16}
PROTOCOLS = {
    "goldilocks": stark.Plonky3(hash="keccak", extension=3, **SIZES),
    "koalabear": stark.Plonky3(hash="poseidon2", extension=4, field=stark.KoalaBear, **SIZES),
}
STANDARD = stark.Plonky3(hash="poseidon2-wide", extension=4, field=stark.KoalaBear, arity=8, cap=8)
STEPS = [
    (rounds, "interpolated"),
    (commitments, "extended"),
    (commitments, "tree_of"),
    (rounds, "quotient_parts"),
    (rounds, "evaluated"),
    (rounds, "deep_layers"),
    (rounds, "prove_layers"),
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


def _hashing_floor(rows: int, columns: int) -> float:
    """Only that of the leaves of an extended trace."""
    return rows * STANDARD.blowup * math.ceil(columns / 16) * poseidon2_seconds(stark.KoalaBear, 24)


def _standard(name: str, table: Any, trace: Any, permutations: int) -> Case:
    return Case(
        f"{name}, {table.columns:,} x 2^{table.rows.bit_length() - 1}",
        lambda trace: stark.prove(table, trace, [], STANDARD),
        (trace,),
        lambda proof: stark.verify_proof(table, proof.to_bytes(), [], STANDARD),
        permutations,
        "permutations",
        _hashing_floor(table.rows, table.columns),
    )


def _poseidon2(rows: int) -> Case:
    inputs = stark.KoalaBear.random(jax.random.key(0), (16, rows))
    trace = standard_airs.poseidon2_trace(inputs)
    return _standard("The Poseidon2 AIR", standard_airs.poseidon2_table(rows), trace, rows)


def _keccak(rows: int) -> Case:
    states = jax.random.bits(jax.random.key(0), (rows // 24 + 1, 5, 5), np.uint64)
    trace = standard_airs.keccak_trace(states, rows)
    return _standard("The Keccak-f AIR", standard_airs.keccak_table(rows), trace, rows // 24)


def _verifying(case: Case) -> Result:
    table, data = standard_airs.keccak_table(case.args[0].shape[1]), case.f(*case.args).to_bytes()
    if not stark.verify_proof(table, data, [], STANDARD):
        raise SystemExit("the proof is wrong")
    seconds = median_seconds(lambda: stark.verify_proof(table, data, [], STANDARD))
    return Result(f"Verifying that proof of {len(data) // 1000:,} kB, from its bytes", seconds)


def _machine(steps: int, is_singly: bool = False) -> Case:
    """Singly, a table keeps its messages. They do not balance, so those proofs would fail."""
    word, program = 2**12, small_machine.random_program(min(steps, 2**10), 2**12)
    tables = small_machine.tables_of(program, steps, word)
    traces, publics = small_machine.run(program, steps, word, start=1)
    groups = [slice(k, k + 1) for k in range(len(tables))] if is_singly else [slice(None)]
    keys = [stark.setup(tables[own], STANDARD) for own in groups]

    def prove(keys: Any, traces: Any) -> list[stark.Proof]:
        pairs = zip(keys, groups, strict=True)
        return [stark.prove(key, traces[own], publics[own], STANDARD) for key, own in pairs]

    def is_right(proofs: list[stark.Proof]) -> bool:
        if is_singly:
            return [x.rows for x in proofs] == [x.shape[1] for x in traces]
        return stark.verify_proof(keys[0], proofs[0].to_bytes(), publics, STANDARD)

    name = f"A machine of five tables, with 2^{steps.bit_length() - 1} steps"
    floor = sum(_hashing_floor(*x.shape[::-1]) for x in traces)
    title = "Its tables as five proofs" if is_singly else name
    return Case(title, prove, (keys, traces), is_right, steps, "steps", floor)


def cases(full: bool) -> Iterator[Case | Result]:
    yield _poseidon2(2**22 if full else 2**12)
    yield (keccak := _keccak(2**18 if full else 2**8))
    yield _verifying(keccak)
    yield _machine(2**20 if full else 2**12)
    goldilocks, koalabear = PROTOCOLS.values()
    if full:
        yield _machine(2**20, is_singly=True)
    yield (whole := _whole(20 if full else 10, goldilocks))
    if full:
        yield from _steps(whole, goldilocks)
        yield _whole(23, goldilocks)
        yield _whole(20, koalabear)
