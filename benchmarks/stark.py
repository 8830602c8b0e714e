"""Transforms, commitments and openings of resident columns.

Column c is (x + shift c)**(n - 1), which is dense and yet known anywhere.
"""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from benchmarks.timer import BYTES_PER_SECOND, INT32_OPS_PER_SECOND, Case
from jaxalg import stark
from tests import oracles
from tests.oracles import P
from tests.stark import plain

OPS_PER_PERMUTATION = 24 * 180
PRODUCTS_PER_SECOND = 660e9  # in Goldilocks, on an H100
SAMPLES = 2000  # values of a result that are checked
SHIFTS = np.random.default_rng(0).integers(0, P, 64, np.uint64)
POINT = [2**63 + 1, 3**39, 5**27]


def word_bytes(field: Any) -> int:
    return field(0).to_jax().itemsize


def instructions(field: Any, products: float, sums: float) -> float:
    """The seconds for so many of each, if an H100 issues 128 instructions a cycle on each SM.

    In 31 bits a product takes 5 and a sum 2. In Goldilocks they take 18 and, unreduced, 3.
    """
    each = (18, 3) if field is stark.Goldilocks else (5, 2)
    return (each[0] * products + each[1] * sums) / (2 * INT32_OPS_PER_SECOND)


def poseidon2_seconds(field: Any, width: int | None = None) -> float:
    """The floor of a permutation. An entry of the diagonal counts as one sum."""
    own = stark.Poseidon2(field, width)
    powers = own.full_rounds * own.width + own.partial_rounds
    external = 11 * own.width // 4 + 2 * own.width - 4
    sums = powers + (own.full_rounds + 1) * external + own.partial_rounds * (3 * own.width - 2)
    return instructions(field, powers * (own.sbox.bit_length() + own.sbox.bit_count() - 2), sums)


def _columns(count: int, n: int, x: Any) -> Any:
    return (x + SHIFTS[:count, None]) ** (n - 1)


def _sample(*shape: int) -> list[list[int]]:
    return np.random.default_rng(1).integers(0, shape, (SAMPLES, len(shape))).tolist()


def _on_coset(n: int, offset: int, evals: Any) -> bool:
    table, p = evals.to_numpy(), evals.p
    omega = pow(plain.GENERATORS[type(evals)], (p - 1) // table.shape[1], p)
    return all(
        int(table[c, i]) == pow(offset * pow(omega, i, p) + int(SHIFTS[c]), n - 1, p)
        for c, i in _sample(*table.shape)
    )


def _lde(
    log_n: int, count: int, blowup: int, anchor: float | None = None, field: Any = stark.Goldilocks
) -> Case:
    n = 2**log_n
    return Case(
        f"`lde`, {field.__name__}, 2^{log_n} x {count}, blowup {blowup}",
        functools.partial(stark.lde, blowup=blowup),
        (_columns(count, n, stark.domain(n, 1, field=field)),),
        functools.partial(_on_coset, n, 3),
        n * count,
        "values",
        word_bytes(field) * n * count * (1 + blowup) / BYTES_PER_SECOND,
        anchor,
        f"{'pil2' if log_n == 16 else 'sppark'} on an H100",
    )


def _ntt(log_n: int, anchor: float | None = None) -> Case:
    n = 2**log_n
    return Case(
        f"`ntt`, 2^{log_n}",
        stark.ntt,
        (stark.intt(_columns(1, n, stark.domain(n, 1))),),
        functools.partial(_on_coset, n, 1),
        n,
        "values",
        16 * n / BYTES_PER_SECOND,
        anchor,
        "sppark on an H100",
    )


def _commit(log_n: int, count: int, anchor: float | None = None) -> Case:
    leaves, columns = 2 ** (log_n - 1), _columns(count, 2**log_n, stark.domain(2**log_n))

    def is_right(tree: stark.MerkleTree) -> bool:
        nodes, table = np.asarray(tree.nodes), columns.to_numpy()
        messages = {}
        for (row,) in _sample(leaves):
            node = leaves - 1 + int(f"{row:0{log_n - 1}b}"[::-1], 2)
            messages[node] = table[:, [row, row + leaves]].T.astype(">u8").tobytes()
            while node:
                node = (node - 1) // 2
                messages[node] = nodes[2 * node + 1 : 2 * node + 3].tobytes()
        return all(bytes(nodes[i]) == oracles.keccak256(text) for i, text in messages.items())

    permutations = leaves * (2 * count // 17 + 2)
    return Case(
        f"`commit`, Keccak, 2^{log_n} x {count}",
        stark.commit,
        (columns,),
        is_right,
        permutations,
        "permutations",
        permutations * OPS_PER_PERMUTATION / INT32_OPS_PER_SECOND,
        anchor,
        "our own CUDA on an H100",
    )


def _poseidon2_tree(log_n: int, count: int, field: Any) -> Case:
    n, instance = 2**log_n, stark.Poseidon2(field)
    columns, (leaf, parent) = (
        field.random(jax.random.key(0), (count, n)),
        plain.hashes(field, instance),
    )

    def is_right(tree: stark.MerkleTree) -> bool:
        nodes, table, digests = np.asarray(tree.nodes), columns.to_numpy(), {}
        for (row,) in _sample(n)[:100]:
            node = n - 1 + int(f"{row:0{log_n}b}"[::-1], 2)
            digests[node] = leaf(table[:, row].tolist())
            while node:
                node = (node - 1) // 2
                digests[node] = parent(nodes[2 * node + 1 : 2 * node + 3].tobytes())
        return all(bytes(nodes[i]) == digest for i, digest in digests.items())

    permutations = n * (2 * count // instance.width + 1)
    return Case(
        f"`commit`, Poseidon2, {field.__name__}, 2^{log_n} x {count}",
        functools.partial(stark.commit, rows_per_leaf=1, hash=instance),
        (columns,),
        is_right,
        permutations,
        "permutations",
        permutations * poseidon2_seconds(field),
    )


def _barycentric(log_n: int, anchor: float | None = None) -> Iterator[Case]:
    n, z = 2**log_n, stark.Ext3(POINT)
    evals = _columns(len(SHIFTS), n, stark.domain(2 * n))
    expected = [oracles.cubic_power([POINT[0] + s, *POINT[1:]], n - 1) for s in SHIFTS.tolist()]
    case = Case(
        f"`barycentric`, 2^{log_n} x {len(evals)}, stride 2",
        functools.partial(stark.barycentric, stride=2),
        (evals, z),
        lambda values: values.to_numpy().tolist() == expected,
        n * len(evals),
        "values",
        8 * evals.size / BYTES_PER_SECOND,
    )
    yield case
    yield case._replace(
        name=f"{case.name}, weights given",
        f=lambda evals, weights: weights.evaluate(evals, 2),
        args=(evals, stark.barycentric_weights(n, z)),
        anchor_seconds=anchor,
        anchor="our own CUDA on an H100",
    )


def _logup(log_n: int, count: int) -> Case:
    """With its denominators z - a - alpha v, from base columns."""
    n, rng = 2**log_n, np.random.default_rng(2)
    m, a, v = (stark.Goldilocks(rng.integers(0, P, (count, n), np.uint64)) for _ in range(3))
    z, alpha = stark.Ext3(POINT), stark.Ext3(POINT[::-1])

    def is_right(sums: stark.Ext3) -> bool:
        rows = np.r_[0, np.ravel(_sample(n))]
        before = stark.where(rows > 0, sums[rows - 1], 0)
        terms = m[:, rows] / (z - a[:, rows] - alpha * v[:, rows])
        return bool((sums[rows] - before == terms.sum(axis=0)).all())

    return Case(
        f"`logup`, {count} fractions, 2^{log_n} rows",
        lambda m, a, v, z, alpha: stark.logup(m, z - a - alpha * v),
        (m, a, v, z, alpha),
        is_right,
        n * count,
        "fractions",
        n * (18 * count + 21) / PRODUCTS_PER_SECOND,
    )


def cases(full: bool) -> Iterator[Case]:
    if not full:
        yield _lde(20, 11, 2, 0.8)._replace(anchor="Plonky3 on one core with AVX-512")
        yield _commit(21, 11)
        yield _lde(20, 11, 2, field=stark.KoalaBear)
        yield _poseidon2_tree(16, 16, stark.KoalaBear)
        yield from _barycentric(16)
        yield _logup(18, 8)
        return
    for log_n, blowup, anchor in (16, 2, 0.78), (20, 2, 6.95), (20, 4, 11.7), (22, 2, 30.1):
        yield _lde(log_n, 64, blowup, anchor / 1e3)
    yield _ntt(24, 0.75e-3)
    yield _commit(21, 64, 2.99e-3)
    yield _lde(20, 64, 2, field=stark.KoalaBear)
    for field in stark.KoalaBear, stark.BabyBear, stark.Goldilocks:
        yield _poseidon2_tree(22, 16, field)
    yield from _barycentric(20, 0.59e-3)
    yield _logup(22, 8)
