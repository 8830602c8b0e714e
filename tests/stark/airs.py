"""Statements to prove, each with a trace that meets it."""

import dataclasses
import functools

import numpy as np

from jaxalg import stark
from jaxalg.stark import Goldilocks, first, last, transition

upstream = functools.partial(stark.Plonky3, binds_air=False)

# Those of Plonky3's reference proofs, with the rows and the power of a.
REFERENCE_PROTOCOLS = {
    "keccak": (upstream(final_length=8, queries=4, query_bits=8), 32, 2),
    "keccak_quintic": (upstream(blowup=4, cap=8, queries=3, query_bits=4), 16, 4),
    "keccak_arity4": (
        upstream(final_length=2, arity=4, cap=2, queries=4, layer_bits=2, query_bits=8),
        64,
        2,
    ),
}
POSEIDON2 = dataclasses.replace(
    REFERENCE_PROTOCOLS["keccak_arity4"][0],
    hash="poseidon2",
    extension=4,
    field=None,
    binds_air=True,
)
PLONKY3 = dataclasses.replace(REFERENCE_PROTOCOLS["keccak"][0], binds_air=True)
LAMBDA_VM = stark.LambdaVM(final_length=2, arity=4, cap=2, queries=4, query_bits=8)


def recurrence(rows, power=2, field=Goldilocks):
    def air(row, next_row, public):
        a, b, c = row
        return [
            first(a - public[0]),
            first(b - public[1]),
            transition(b - next_row[0]),
            transition(c + 1 - next_row[1]),
            a**power * b - c,
            last(b - public[2]),
        ]

    table, a, b = [], 2, 3
    for _ in range(rows):
        table.append((a, b, a**power * b % field.p))
        a, b = b, (table[-1][2] + 1) % field.p
    return air, field(table).T, field([2, 3, table[-1][1]])


def squares(rows, field=Goldilocks):
    """The pairs (x, y) are looked up in a table of squares."""

    def air(row, next_row, public):
        x, y, n, counts = row
        return {
            "start": first(n),
            "count": transition(next_row[2] - n - 1),
            "square": stark.lookup([x, y], [n, n * n], counts),
            "end": last(y - public[0]),
        }

    x = np.random.default_rng(0).integers(0, rows, rows)
    trace = field([x, x * x, np.arange(rows), np.bincount(x, minlength=rows)])
    return air, trace, trace[1, -1:]


def memory(rows):
    """lambda_vm's read-only memory: the accesses (a, v), the same in order, and their counts."""

    def fingerprints(row, challenges):
        z, alpha = challenges
        return z - row[0] - alpha * row[1], z - row[2] - alpha * row[3]

    def constraints(row, next_row, public, sums, next_sums, challenges):
        step, (u, t) = next_row - row, fingerprints(next_row, challenges)
        first_u, first_t = fingerprints(public, challenges)
        return [
            first(row - public),
            first(sums[0] - (public[4] / first_t - 1 / first_u)),
            transition(step[2:4] * (step[2] - 1)),
            last(sums),
            transition((sums - next_sums) * u * t + next_row[4] * u - t),
        ]

    def columns(trace, public, challenges):
        numerators = stark.where([[True], [False]], -1, trace[4])
        return stark.logup(numerators, stark.stack(fingerprints(trace, challenges)))[None]

    a, in_order = np.arange(rows) % 5 + 1, np.minimum(np.arange(rows) + 1, 5)
    trace = Goldilocks([a, 10 * a, in_order, 10 * in_order, np.bincount(a - 1, minlength=rows)])
    return stark.TwoRounds(constraints, columns, width=1, challenges=2), trace, trace[:, 0]
