"""A check matrix and its priors, ready for decoding."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from jaxalg._backend import outside_tracing
from jaxalg._checks import is_concrete
from jaxalg._types import Array, ArrayLike, MatrixLike
from jaxalg._values import Record, restore
from jaxalg.codes._elimination import MAX_CHECKS
from jaxalg.codes._matrices import Columns, as_checks, on_host
from jaxalg.codes._priors import as_priors, ratios_of
from jaxalg.codes._tanner import COLUMN_GROUP, Graph, graph_of

FEWEST_LEGS, MOST_LEGS, COLUMNS_FOR_A_LEG = 8, 300, 64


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
    _ratios: Array

    @property
    def shape(self) -> tuple[int, int]:
        """That of the check matrix."""
        return self._graph.checks.nodes.shape[-1], self._ratios.shape[-1]

    @property
    def legs(self) -> int:
        """How many `decode` allows by default."""
        if self._graph.columns.widest <= COLUMN_GROUP:
            return FEWEST_LEGS
        return min(max(self.shape[1] // COLUMNS_FOR_A_LEG, FEWEST_LEGS), MOST_LEGS)

    def __repr__(self) -> str:
        if not hasattr(self._ratios, "shape"):  # as when it holds the axes of a `vmap`
            return "Decoder(...)"
        return "Decoder({} checks, {} columns)".format(*self.shape)

    def __getstate__(self) -> dict[str, Any]:
        return {"checks": self.shape[0], "columns": self._columns, "ratios": self._ratios}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """The graph is laid out again, for each member of a batch."""
        if graph := fields.get("_graph"):  # of 0.1.0, which had the ratios in another order
            places = np.argsort(np.asarray(graph.columns.nodes))
            ratios = np.take_along_axis(np.asarray(graph.priors), places, -1)
            checks, columns = graph.checks.nodes.shape[-1], fields["_columns"]
        else:
            checks, columns, ratios = fields["checks"], fields["columns"], fields["ratios"]
        graph = _graph_of_each(checks, *map(np.asarray, columns))
        restore(self, vars(jax.device_put(Decoder(graph, columns, ratios))))


def _graph_of_each(checks: int, starts: np.ndarray, rows: np.ndarray) -> Graph:
    if starts.ndim > 1:
        graphs = (_graph_of_each(checks, *member) for member in zip(starts, rows, strict=True))
        return jax.tree.map(lambda *tables: np.stack(tables), *graphs)
    ones = np.ones_like(rows[:-1]), rows[:-1], starts[:-1]
    return graph_of(scipy.sparse.csc_array(ones, (checks, len(starts) - 2)))


def decoder(h: MatrixLike, priors: ArrayLike) -> Decoder:
    """Prepare to decode. This is a host step for h, but the priors may be traced.

    Args:
        h: the check matrix, of shape (m, n), with at most 2**16 rows.
        priors: the chance of an error in each column, or one for all. Each is from 0 to 1. If a
            traced one is not, no shot is `ok`.

    Returns:
        A pytree, for `decode`.

    Raises:
        ValueError: if a prior is NaN or outside [0, 1], or their number does not fit.

    Examples:
        >>> decoder([[1, 1, 0], [0, 1, 1]], [0.1, 0, 0.5]).shape
        (2, 3)
    """
    h = on_host("h", as_checks(h, MAX_CHECKS))
    priors = as_priors(np.asarray(priors) if is_concrete(priors) else priors)
    if priors.shape not in ((), (n := h.shape[1],)):
        raise ValueError(f"priors must be one number or have shape ({n},), not {priors.shape}")
    ratios = ratios_of((np if is_concrete(priors) else jnp).broadcast_to(priors, (n,)))
    with outside_tracing():
        graph, columns = jax.device_put((graph_of(h), Columns.of(h)))
    return Decoder(graph, columns, ratios)
