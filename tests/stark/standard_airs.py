"""The two AIRs that provers are compared on, in Plonky3's order of columns and constraints."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg import stark
from jaxalg._backend import jit
from jaxalg.stark import KoalaBear
from jaxalg.stark._hash.keccak_f import CONSTANTS

POSEIDON2 = stark.Poseidon2(KoalaBear)


def _poseidon2(state, kept):
    """On rows of field values or of an AIR. `kept(x)` gives the columns that hold x."""
    constants, m4 = iter(map(int, POSEIDON2.constants)), np.array(POSEIDON2.m4, int)
    diagonal = np.array(POSEIDON2.diagonal, int)

    def external(x):
        mixed = x.reshape(*x.shape[:-1], 4, 4) @ m4.T
        return (mixed + mixed.sum(axis=-2)[..., None, :]).reshape(x.shape)

    def full_rounds(x):
        for _ in range(POSEIDON2.full_rounds // 2):
            x = kept(external((x + [next(constants) for _ in range(16)]) ** 3))
        return x

    state = full_rounds(external(state))
    for _ in range(POSEIDON2.partial_rounds):
        first = kept((state[..., :1] + next(constants)) ** 3)
        state = stark.concatenate([first, state[..., 1:]], axis=-1)
        state = state * diagonal + stark.stack([state.sum(axis=-1)], axis=-1)
    full_rounds(state)


def poseidon2(row, next_row, public):
    """A permutation in each row: its input, the state after each full round, and other cubes."""
    rules, used = [], [16]

    def kept(x):
        own = row[sum(used) :][: len(x)]
        used.append(len(x))
        rules.append(x - own)
        return own

    _poseidon2(row[:16], kept)
    return rules


def poseidon2_table(rows):
    return stark.Table(poseidon2, rows, columns=164, opens_next=False)


def poseidon2_trace(inputs):
    """For states of shape (16, rows)."""
    columns = [inputs]
    _poseidon2(inputs.T, lambda x: columns.append(x.T) or x)
    return stark.concatenate(columns)


# Lanes are indexed [y, x]. One that is not in bits has four limbs of 16.
KECCAK_PARTS = {
    "round": (24,),
    "export": (),
    "preimage": (5, 5, 4),
    "a": (5, 5, 4),
    "c": (5, 64),  # the parities of the columns
    "c_theta": (5, 64),  # and those after theta
    "a_theta": (5, 5, 64),
    "a_chi": (5, 5, 4),
    "corner": (64,),  # the bits of its first lane
    "a_iota": (4,),  # and that lane after iota
}
ROUND_BITS = (CONSTANTS[:, None] >> np.arange(64, dtype=np.uint64) & 1).astype(np.uint8)


def _rotations():
    offsets, x, y = np.zeros((5, 5), int), 1, 0
    for t in range(24):
        offsets[y, x] = (t + 1) * (t + 2) // 2 % 64
        x, y = y, (2 * x + 3 * y) % 5
    return offsets


def _after_pi(a):
    """Rho and pi on bits of shape (5, 5, 64, ...), as one choice of places."""
    y, x, z = np.indices((5, 5, 64))
    column = (x + 3 * y) % 5
    return a[x, column, (z - _rotations()[x, column]) % 64]


def _named(row):
    ends = np.cumsum([math.prod(x) for x in KECCAK_PARTS.values()])
    return {
        name: row[end - math.prod(shape) : end].reshape(shape)
        for (name, shape), end in zip(KECCAK_PARTS.items(), ends, strict=True)
    }


def keccak(row, next_row, public):
    """One round of Keccak-f in each row."""

    def xor(a, b):
        return a + b - a * (b + b)

    def is_bit(x):
        return x * (x - 1)

    def limbs(bits):
        total, *lower = bits.reshape(4, 16).T[::-1]
        for bit in lower:
            total = total + total + bit
        return total

    now, then = _named(row), _named(next_row)
    step, goes_on = now["round"], 1 - now["round"][23]
    c, c_theta, a_theta = now["c"], now["c_theta"], now["a_theta"]
    rules = [
        stark.first([step[0] - 1, step[1:]]),
        stark.transition(step - stark.roll(then["round"], -1)),
        step[0] * (now["preimage"] - now["a"]),
        stark.transition(goes_on * (now["preimage"] - then["preimage"])),
        is_bit(now["export"]),
        goes_on * now["export"],
    ]
    for x in range(5):
        rules += [is_bit(c[x]), c_theta[x] - xor(xor(c[x], c[x - 1]), stark.roll(c[x - 4], 1))]
    for x in range(5):
        change = xor(c[x], c_theta[x])
        for y in range(5):
            rules += [is_bit(a_theta[y, x]), limbs(xor(a_theta[y, x], change)) - now["a"][y, x]]
    excess = a_theta.sum(axis=0) - c_theta
    rules.append(excess * (excess - 2) * (excess - 4))
    b = _after_pi(a_theta)
    for y, x in np.ndindex(5, 5):
        rules.append(limbs(xor((1 - b[y, x - 4]) * b[y, x - 3], b[y, x])) - now["a_chi"][y, x])
    rules += [is_bit(now["corner"]), limbs(now["corner"]) - now["a_chi"][0, 0]]
    flipped = [
        xor(step[np.flatnonzero(rounds)].sum(), bit) if rounds.any() else bit
        for rounds, bit in zip(ROUND_BITS.T, now["corner"], strict=True)
    ]
    rules.append(limbs(stark.stack(flipped)) - now["a_iota"])
    for x, y in np.ndindex(5, 5):
        result = now["a_chi"][y, x] if x or y else now["a_iota"]
        rules.append(stark.transition(goes_on * (result - then["a"][y, x])))
    return rules


def keccak_table(rows):
    return stark.Table(keccak, rows, columns=sum(map(math.prod, KECCAK_PARTS.values())))


@jit("rows")
def keccak_trace(states, rows):
    """For uint64 of shape (permutations, 5, 5), of which the rows need one for each 24."""

    def limbs(bits):
        groups = bits.reshape(*bits.shape[:-2], 4, 16, len(states)).astype(jnp.uint16)
        return (groups << jnp.arange(16, dtype=jnp.uint16)[:, None]).sum(-2, jnp.uint16)

    def one_round(a, constants):
        step, flips = constants
        c = a[0] ^ a[1] ^ a[2] ^ a[3] ^ a[4]
        change = jnp.roll(c, 1, 0) ^ jnp.roll(c, (-1, 1), (0, 1))
        b = _after_pi(a_theta := a ^ change[None])
        a_chi = b ^ (1 - jnp.roll(b, -1, 1)) & jnp.roll(b, -2, 1)
        after = a_chi.at[0, 0].set(a_chi[0, 0] ^ flips[:, None])
        flags = jnp.broadcast_to(step[:, None], (25, len(states)))
        parts = [flags, limbs(start), limbs(a), c, c ^ change, a_theta, limbs(a_chi), a_chi[0, 0]]
        return after, jnp.concatenate(
            [x.reshape(-1, len(states)) for x in (*parts, limbs(after[0, 0]))]
        )

    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        start = states.transpose(1, 2, 0)[:, :, None] >> jnp.arange(64, dtype=jnp.uint64)[:, None]
        start = (start & 1).astype(jnp.uint8)
        _, rounds = jax.lax.scan(one_round, start, (np.eye(24, 25, dtype=np.uint8), ROUND_BITS))
    return KoalaBear(rounds.transpose(1, 2, 0).reshape(rounds.shape[1], -1)[:, :rows])
