"""The other fields, Poseidon2 and trees of several heights, on Python's integers."""

import functools

import numpy as np

from jaxalg.stark import BabyBear, Ext2, Ext4, Goldilocks, KoalaBear
from tests import oracles

# For each base: its extension, the coordinates of that, and the constant w**degree.
EXTENSIONS = {
    KoalaBear: (functools.partial(Ext4, base=KoalaBear), 4, 3),
    BabyBear: (functools.partial(Ext4, base=BabyBear), 4, 11),
    Goldilocks: (Ext2, 2, 7),
}
GENERATORS = {KoalaBear: 3, BabyBear: 31, Goldilocks: 7}


def edges(p):
    return sorted({(x + e) % p for x in (0, p // 2, 2**16, 2**30, 2**32) for e in (-2, -1, 0, 1)})


def awkward(field, rng, *shape):
    """Canonical integers, half of them next to a carry or to p."""
    special = rng.choice(np.array(edges(field.p), np.uint64), shape)
    others = rng.integers(0, field.p, shape, np.uint64)
    return np.where(rng.random(shape) < 0.5, special, others).astype(object)


def product(field, a, b):
    _, degree, constant = EXTENSIONS[field]
    c = [*np.convolve(np.array(a, object), np.array(b, object)), 0]
    return [(c[k] + constant * c[k + degree]) % field.p for k in range(degree)]


def coset(field, n, offset):
    omega = pow(GENERATORS[field], (field.p - 1) // n, field.p)
    return [offset * pow(omega, i, field.p) % field.p for i in range(n)]


def evaluate(field, coefficients, points):
    xs = np.array(points, object)
    return functools.reduce(lambda y, c: (y * xs + c) % field.p, coefficients[::-1], 0).tolist()


def permuted(instance, state):
    p, width, constants = instance.field.p, instance.width, iter(instance.constants)
    external = np.kron(np.eye(width // 4, dtype=int) + 1, instance.m4).astype(object)
    internal = np.diag(np.array(instance.diagonal, object)) + 1
    half, x = [width] * (instance.full_rounds // 2), external @ np.array(state, object)
    for count in [*half, *[1] * instance.partial_rounds, *half]:
        x[:count] = [pow(y + next(constants), instance.sbox, p) for y in x[:count]]
        x = (internal if count == 1 else external) @ x % p
    return x.tolist()


def as_bytes(field, elements, order="little"):
    return b"".join(int(x).to_bytes(8 if field is Goldilocks else 4, order) for x in elements)


def hashes(field, instance):
    """The digest of elements, and that of two digests, as bytes. No instance means Keccak."""
    if instance is None:
        return lambda row: oracles.keccak256(as_bytes(field, row, "big")), oracles.keccak256
    half = instance.width // 2

    def leaf(row):
        state = [0] * instance.width
        for start in range(0, len(row), half):
            block = row[start : start + half]
            state = permuted(instance, [*block, *state[len(block) :]])
        return as_bytes(field, state[:half])

    def parent(pair):
        state = np.frombuffer(pair, "<u8" if field is Goldilocks else "<u4").tolist()
        return as_bytes(field, permuted(instance, state)[:half])

    return leaf, parent


def merkle_nodes(field, instance, tables, rows_per_leaf):
    """The heap for tables of shape (columns, rows), in natural order."""
    (leaf, parent), nodes, level = hashes(field, instance), [], None
    height = max(x.shape[1] for x in tables)
    while height >= rows_per_leaf:
        level = level and [parent(a + b) for a, b in zip(level[::2], level[1::2], strict=True)]
        if own := [x for x in tables if x.shape[1] == height]:
            rows = np.array(oracles.bit_reversed(np.concatenate(own).T.tolist()), object)
            leaves = list(map(leaf, rows.reshape(height // rows_per_leaf, -1).tolist()))
            level = [parent(a + b) for a, b in zip(level, leaves, strict=True)] if level else leaves
        nodes, height = level + nodes, height // 2
    return nodes
