"""Relay-BP, followed where it fails by ordered statistics."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit
from jaxalg._checks import broadcast_batches, require_type, static_int
from jaxalg._types import Array, ArrayLike, Carry
from jaxalg._values import Record, restore
from jaxalg.codes._decoder import Decoder
from jaxalg.codes._elimination import MAX_SWEEP, solve_in_order
from jaxalg.codes._matrices import Columns
from jaxalg.codes._ordering import orders_of
from jaxalg.codes._priors import CERTAIN, INVALID, NAT, as_priors, ratios_of, total_cost
from jaxalg.codes._relay import relay
from jaxalg.codes._shots import as_syndromes, over_shots, update_in_chunks
from jaxalg.codes._single_faults import single_faults

ITERATIONS, SOLUTIONS = 80, 3
MAX_ITERATIONS, MAX_LEGS = 2**20, 2**11  # so that the iterations of all legs fit an int32


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Decoded(Record):
    """The result of `decode`.

    Attributes:
        error: uint8[..., n], which has the syndrome, or is zero if it is not `ok`.
        converged: bool[...], whether Relay-BP found a solution, so that OSD was not needed.
        ok: bool[...], whether any error has the syndrome, and the priors are probabilities.
        cost: float32[...], the natural log of how many times less likely it is than the likeliest
            error of any syndrome. It is infinite if the priors rule it out, or it is not `ok`.
        iterations: int32[...], those of all legs together.

    Examples:
        >>> from jaxalg.codes import decoder
        >>> decoded = decode(decoder([[1, 1], [1, 1]], [0.1, 0.2]), [[0, 0], [1, 1], [1, 0]])
        >>> decoded.ok.tolist(), [round(x, 2) for x in decoded.cost.tolist()]
        ([True, True, False], [0.0, 1.39, inf])
    """

    error: jax.Array
    converged: jax.Array
    ok: jax.Array
    cost: jax.Array
    iterations: jax.Array

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """A result of 0.1.0 knew neither its cost nor its iterations."""
        shape = np.shape(fields["ok"])
        unknown = {"cost": np.full(shape, np.nan, "f4"), "iterations": np.full(shape, -1, "i4")}
        restore(self, unknown | fields)


def check_options(iterations: int, legs: int | None, solutions: int, sweep: int) -> None:
    static_int("iterations", iterations, 0, MAX_ITERATIONS)
    static_int("legs", 0 if legs is None else legs, 0, MAX_LEGS)
    static_int("solutions", solutions, 1, MAX_LEGS)
    static_int("sweep", sweep, 0, MAX_SWEEP)


def decode(
    decoder: Decoder,
    syndromes: ArrayLike,
    *,
    priors: ArrayLike = None,
    legs: int | None = None,
    solutions: int = SOLUTIONS,
    iterations: int = ITERATIONS,
    sweep: int = 0,
) -> Decoded:
    """A likely error for each syndrome, by Relay-BP, and by `osd` where that finds none.

    Relay-BP runs min-sum belief propagation in *legs*. A leg ends when its error has the syndrome,
    and the next goes on from its beliefs, with other strengths of memory. The answer is the
    likeliest of the first few solutions. If there is none, `osd` takes the columns in the order of
    their least beliefs in the first ten iterations. A single fault that has the syndrome takes the
    place of any less likely answer. A shot's answer does not depend on its batch.

    Args:
        decoder: from `decoder`.
        syndromes: shape (..., m).
        priors: shape (..., n), in place of the decoder's. On a device, a shot with one that is
            NaN or outside [0, 1] is not `ok`.
        legs: the most after the first, up to 2048. The default is `decoder.legs`.
        solutions: it stops once it has so many.
        iterations: the most in the first leg, up to 2**20. The others have three quarters of it.
        sweep: as for `osd`.

    Returns:
        The errors, and how each was found. Batch axes broadcast.

    Raises:
        ValueError: if the shapes do not fit, or a prior on the host is no probability.

    Examples:
        >>> from jaxalg.codes import decoder
        >>> repetition = decoder([[1, 1, 0], [0, 1, 1]], 0.01)
        >>> decode(repetition, [1, 0]).error.tolist()
        [1, 0, 0]
        >>> decode(repetition, [1, 0], priors=[0.01, 0.5, 0.5]).error.tolist()  # two erasures
        [0, 1, 1]

    References:
        T. Müller and others, Improved belief propagation is sufficient for real-time decoding of
        quantum memory, arXiv:2506.01779 (2025).
    """
    require_type("decoder", decoder, Decoder, "make one with codes.decoder(h, priors)")
    if decoder._ratios.ndim != 1:
        raise ValueError("this is a batch of decoders: use it under vmap")
    check_options(iterations, legs, solutions, sweep)
    (m, n), ratios = decoder.shape, decoder._ratios
    syndromes = as_syndromes(syndromes, m)
    if priors is not None:
        if (priors := as_priors(priors)).shape[-1:] != (n,):
            raise ValueError(f"priors must have shape (..., {n}), not {priors.shape}")
        ratios = ratios_of(priors)
    batch = broadcast_batches(syndromes=syndromes.shape[:-1], priors=ratios.shape[:-1])
    # It is an array, so that one program serves any effort.
    effort = np.array([iterations, decoder.legs if legs is None else legs, solutions], np.int32)
    return _decode(decoder, syndromes, ratios, effort, batch, int(sweep))


@jit("batch", "sweep")
def _decode(
    decoder: Decoder,
    syndromes: Array,
    ratios: Array,
    effort: Array,
    batch: tuple[int, ...],
    sweep: int,
) -> Decoded:
    # The barrier keeps XLA from working on a decoder that is a constant, which takes it seconds.
    shared, ratios = lax.optimization_barrier(((decoder._graph, decoder._columns, effort), ratios))
    # Shots go all at once unless they have priors of their own, as a chunk waits for its hardest.
    one_chunk = functools.partial(_one_chunk, sweep=sweep)
    return over_shots(one_chunk, 0, batch, shared, syndromes, ratios)


def _one_chunk(shared: Any, syndromes: jax.Array, ratios: jax.Array, sweep: int) -> Decoded:
    """It decodes the difference from the likeliest error, in which no prior is over 1/2."""
    graph, columns, effort = shared
    likeliest, costs = (ratios < 0).astype(jnp.uint8), abs(ratios)
    syndromes ^= _syndromes_of(columns, likeliest, syndromes.shape[1])
    relayed = relay(graph, syndromes, costs, effort)

    def by_osd(known: Carry, syndromes: jax.Array, costs: jax.Array) -> Carry:
        errors, flags = known
        orders, errors = orders_of(errors, flags), jnp.where(flags[:, None] == 1, errors, 0)
        return solve_in_order(columns, syndromes, orders, costs, (errors, flags), sweep)

    size = 6 * columns.length + syndromes.shape[1]  # an order, and copies of an error
    errors, found = update_in_chunks(by_osd, size, tuple(relayed[:2]), syndromes, costs)
    ok = (found == 1) & (ratios != INVALID).all(axis=1)
    cost = jnp.where(ok, total_cost(errors, costs), jnp.inf)
    if errors.size and syndromes.size:
        column, own = single_faults(columns, syndromes, costs)
        own = jnp.where(ok & (own < CERTAIN), own.astype(jnp.float32) / NAT, jnp.inf)
        alone = jnp.arange(columns.length, dtype=jnp.int32)[None] == column[:, None]
        errors = jnp.where((own < cost)[:, None], alone.astype(jnp.uint8), errors)
        cost = jnp.minimum(own, cost)
    errors = jnp.where(ok[:, None], errors ^ likeliest, 0)
    return Decoded(errors, (relayed.converged == 1) & ok, ok, cost, relayed.iterations)


def _syndromes_of(columns: Columns, errors: jax.Array, checks: int) -> jax.Array:
    times = functools.partial(columns.times, checks=checks)
    if len(errors) <= 1:
        return jax.vmap(times)(errors)
    at_once = min(max(2**24 // len(columns.rows), 1), len(errors))
    nothing = jnp.zeros_like(errors, shape=(len(errors), checks))
    return lax.cond(
        errors.any(), lambda: lax.map(times, errors, batch_size=at_once), lambda: nothing
    )
