"""Belief propagation, followed where it fails by ordered statistics."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._checks import is_concrete, reals, require_type, static_int
from jaxalg._types import ArrayLike, MatrixLike
from jaxalg._values import Record, restore
from jaxalg.codes._elimination import MAX_CHECKS, MAX_SWEEP, solve_in_order
from jaxalg.codes._graph import Graph, graph_of, largest_message
from jaxalg.codes._matrices import Columns, as_checks, on_host
from jaxalg.codes._propagation import propagate
from jaxalg.codes._shots import as_syndromes, over_shots

MAX_ITERATIONS = 2**20


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Decoder(Record):
    """A check matrix and its priors, as `decoder` lays them out for `decode`.

    Examples:
        >>> decoder([[1, 1, 0], [0, 1, 1]], 0.1)
        Decoder(2 checks, 3 columns)
    """

    _graph: Graph
    _columns: Columns

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Pickles that also hold costs have a larger bound on their messages."""
        if fields.pop("_costs", None) is not None:
            degrees, graph = np.diff(fields["_columns"].starts), fields["_graph"]
            largest = jnp.full_like(graph.largest, largest_message(degrees))
            fields["_graph"] = graph._replace(largest=largest)
        restore(self, fields)

    @property
    def shape(self) -> tuple[int, int]:
        """That of the check matrix."""
        return self._graph.checks.nodes.shape[-1], self._graph.priors.shape[-1]

    def __repr__(self) -> str:
        if not hasattr(self._graph.priors, "shape"):  # as when it holds the axes of a `vmap`
            return "Decoder(...)"
        return "Decoder({} checks, {} columns)".format(*self.shape)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Decoded(Record):
    """The result of `decode`.

    Attributes:
        error: uint8[..., n], which has the syndrome, or is zero if no error has.
        converged: bool[...], whether belief propagation found it alone.
        ok: bool[...], whether any error has the syndrome.

    Examples:
        >>> decoded = decode(decoder([[1, 1], [1, 1]], 0.1), [[0, 0], [1, 1], [1, 0]])
        >>> decoded.converged.tolist(), decoded.ok.tolist()
        ([True, False, False], [True, True, False])
    """

    error: jax.Array
    converged: jax.Array
    ok: jax.Array


def decoder(h: MatrixLike, priors: ArrayLike) -> Decoder:
    """Prepare to decode. This is a host step.

    Args:
        h: the check matrix, of shape (m, n), with at most 2**16 rows.
        priors: the chance of an error in each column, or one for all. Each is from 0 to 1.

    Returns:
        A pytree, for `decode`.

    Raises:
        ValueError: if a prior is NaN or outside [0, 1], or their number does not fit.

    Examples:
        >>> decoder([[1, 1, 0], [0, 1, 1]], [0.1, 0, 0.5]).shape
        (2, 3)
    """
    h = on_host("h", as_checks(h, MAX_CHECKS))
    if not is_concrete(priors := reals("priors", priors)):
        raise TypeError("this is a host step, which needs the priors: do it outside jit")
    if priors.shape not in ((), (n := h.shape[1],)):
        raise ValueError(f"priors must be one number or have shape ({n},), not {priors.shape}")
    priors = np.broadcast_to(np.asarray(priors, np.float64), n)
    if not ((priors >= 0) & (priors <= 1)).all():
        raise ValueError("priors are probabilities, and must be from 0 to 1")
    return jax.device_put(Decoder(graph_of(h, priors), Columns.of(h)))


def decode(
    decoder: Decoder, syndromes: ArrayLike, *, iterations: int = 30, sweep: int = 0
) -> Decoded:
    """A likely error for each syndrome, by min-sum belief propagation and then by `osd`.

    All messages are sent at once, scaled by 5/8. A shot stops as soon as its error has the
    syndrome. If it never does, its columns are ordered by their beliefs. A column with the prior p
    then costs |log((1 - p) / p)| if it differs from its likelier value.

    Args:
        decoder: from `decoder`.
        syndromes: shape (..., m).
        iterations: the most, up to 2**20.
        sweep: as for `osd`.

    Returns:
        The errors, and how each was found.

    Raises:
        ValueError: if the syndromes have another length.

    Examples:
        >>> decode(decoder([[1, 1, 0], [0, 1, 1]], [0.01, 0.3, 0.3]), [1, 0]).error.tolist()
        [0, 1, 1]

    References:
        P. Panteleev and G. Kalachev, Degenerate quantum LDPC codes with good finite length
        performance, Quantum 5 (2021).
    """
    require_type("decoder", decoder, Decoder, "make one with codes.decoder(h, priors)")
    if decoder._graph.priors.ndim != 1:
        raise ValueError("this is a batch of decoders: use it under vmap")
    iterations = static_int("iterations", iterations, 0, MAX_ITERATIONS)
    sweep = static_int("sweep", sweep, 0, MAX_SWEEP)
    return _decode(decoder, as_syndromes(syndromes, decoder.shape[0]), iterations, sweep)


@jit("iterations", "sweep")
def _decode(decoder: Decoder, syndromes: ArrayLike, iterations: int, sweep: int) -> Decoded:
    decoder = jax.lax.stop_gradient(decoder)
    f = functools.partial(_one_chunk, iterations=iterations, sweep=sweep)
    return over_shots(f, sum(decoder.shape), syndromes.shape[:-1], decoder, syndromes)


def _one_chunk(decoder: Decoder, syndromes: jax.Array, iterations: int, sweep: int) -> Decoded:
    """It decodes the difference from the likeliest error, in which no prior is over 1/2."""
    graph, columns = decoder._graph, decoder._columns
    ratios = jnp.zeros_like(graph.priors).at[graph.columns.nodes].set(graph.priors)
    likeliest, costs = (ratios < 0).astype(jnp.uint8), abs(ratios)[None]
    syndromes ^= columns.times(likeliest, decoder.shape[0])[None]
    graph = graph._replace(priors=abs(graph.priors))
    errors, converged, orders = propagate(graph, syndromes, iterations)
    errors, ok = solve_in_order(columns, syndromes, orders, costs, (errors, converged), sweep)
    return Decoded(
        jnp.where(ok[:, None] == 1, errors ^ likeliest[None], 0), converged == 1, ok == 1
    )
