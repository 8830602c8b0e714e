"""Items grouped by a key, and sums over the groups that need no atomics."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used
from jax import lax

from jaxalg.sparse._maps.input import owners


def inverse_of(perm: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(perm), np.int32)
    inverse[perm] = np.arange(len(perm))
    return inverse


def scattered(x: jax.Array, perm: jax.Array) -> jax.Array:
    """The y with `y[perm] == x`."""
    return jnp.zeros_like(x).at[perm].set(x, unique_indices=True)


def at_or_zero(x: jax.Array, places: jax.Array) -> jax.Array:
    return x.at[places].get(mode="fill", fill_value=0)


def pointers_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners_of(sizes: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(sizes)), sizes)


def places_in(sizes: np.ndarray) -> np.ndarray:
    """For runs of these sizes, the place of each item in its own."""
    pointers = pointers_of(sizes)
    return np.arange(pointers[-1]) - np.repeat(pointers[:-1], sizes)


def grouped(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of keys from 0 to `count`, and where each starts. `count` is left out."""
    columns = np.ones(len(keys), bool), keys, np.arange(len(keys) + 1, dtype=np.int32)
    rows = scipy.sparse.csc_array(columns, shape=(count + 1, len(keys))).tocsr()  # a counting sort
    return rows.indices[: rows.indptr[count]], rows.indptr[:-1]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Runs:
    """Group g holds the items `order[pointers[g] : pointers[g + 1]]`. None is in two."""

    order: jax.Array
    pointers: jax.Array
    longest: int = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, order: np.ndarray, pointers: np.ndarray) -> "Runs":
        return cls(order, pointers, int(np.diff(pointers).max(initial=0)))  # type: ignore[arg-type]

    def sum(self, x: jax.Array) -> jax.Array:
        """For each group, added as a tree. On a GPU, `segment_sum` adds in no set order."""
        count, starts, stops = len(self.order), self.pointers[:-1], self.pointers[1:]
        if not count:
            return jnp.zeros_like(x, shape=len(starts))
        x = x.at[self.order].get(unique_indices=True, mode="promise_in_bounds")
        if self.longest > 1:
            ahead = stops[owners(self.pointers, count)] - jnp.arange(count, dtype=jnp.int32)

            def add_ahead(x: jax.Array, step: jax.Array) -> tuple[jax.Array, None]:
                later = lax.dynamic_slice_in_dim(jnp.pad(x, (0, self.longest)), step, count)
                return x + jnp.where(step < ahead, later, 0), None

            steps = 1 << jnp.arange((self.longest - 1).bit_length(), dtype=jnp.int32)
            x, _ = lax.scan(add_ahead, x, steps)
        return x.at[jnp.where(starts < stops, starts, count)].get(mode="fill", fill_value=0)
