"""Work on a mesh: one job that all its devices share, or the same job on each."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec, get_abstract_mesh

from jaxalg._backend.replicate import replicated
from jaxalg._types import Tree

T = TypeVar("T")


class Peers(NamedTuple):
    """The devices of a job, as one of them sees them. All must call each method together."""

    axes: tuple[Any, ...] = ()

    @property
    def count(self) -> int:  # type: ignore[override]
        return lax.axis_size(self.axes)

    @property
    def index(self) -> Any:
        return lax.axis_index(self.axes) if self.axes else 0

    def joined(self, x: jax.Array) -> jax.Array:
        """Everyone's x, one after another along the first axis."""
        return lax.all_gather(x, self.axes, tiled=True) if len(x) else x  # JAX gathers no empty x

    def total(self, x: jax.Array) -> jax.Array:
        return lax.psum(x, self.axes) if self.axes else x

    def least(self, x: jax.Array) -> jax.Array:
        return lax.pmin(x, self.axes) if self.axes else x

    def from_next(self, x: jax.Array) -> jax.Array:
        """The x of the next device round a ring."""
        return lax.ppermute(x, self.axes, [(k, (k - 1) % self.count) for k in range(self.count)])

    def exchanged(self, x: jax.Array, split: int, join: int) -> jax.Array:
        """Deal out the blocks of one axis, and join those that arrive along another."""
        return lax.all_to_all(x, self.axes, split, join, tiled=True)

    def own(self, indices: jax.Array, length: int) -> jax.Array:
        """Indices into everyone's blocks of this length, as places in this one's, or -1."""
        if not self.axes:
            return indices
        places = indices - self.index * length
        return jnp.where((places >= 0) & (places < length), places, -1)

    def take(self, x: jax.Array, indices: jax.Array, axis: int = 0) -> jax.Array:
        """From the integers that are split along this axis. An index of -1 gives zeros."""
        index = (*[slice(None)] * axis, self.own(indices, x.shape[axis]))
        return self.total(x.at[index].get(mode="fill", fill_value=0, wrap_negative_indices=False))


ALONE = Peers()


def device_count(mesh: Mesh) -> int:
    if not isinstance(mesh, Mesh) or mesh.empty:
        raise TypeError(f"mesh must be a jax.sharding.Mesh, not {mesh!r}: see jax.make_mesh")
    if len(set(mesh.axis_types)) > 1:
        raise ValueError("the axes of mesh must be all automatic or all explicit")
    return mesh.size


def on_mesh(inputs: Tree, outputs: Tree) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `f(peers, *blocks, **static)` into a jitted function of `(mesh, *arrays, **static)`.

    As for `vmap`, `inputs` and `outputs` hold the axis along which each array is split, or None.
    """

    def decorate(f: Callable[..., Any]) -> Callable[..., Any]:
        def run(mesh: Mesh, static: Any, *arrays: Any) -> Any:
            def spec(axis: int | None) -> PartitionSpec:
                return PartitionSpec(*(() if axis is None else (*[None] * axis, mesh.axis_names)))

            ins, outs = jax.tree.map(spec, (inputs, outputs), is_leaf=lambda axis: axis is None)
            if AxisType.Explicit in mesh.axis_types:
                arrays = jax.reshard(arrays, jax.tree.map(lambda x: NamedSharding(mesh, x), ins))
            body = functools.partial(f, Peers(mesh.axis_names), **dict(static))
            options: Any = {"mesh": mesh, "in_specs": ins, "out_specs": outs, "check_vma": False}
            return jax.shard_map(body, **options)(*arrays)

        run.__name__ = f.__name__
        jitted = jax.jit(run, static_argnums=(0, 1))
        return lambda mesh, *arrays, **static: jitted(mesh, tuple(static.items()), *arrays)

    return decorate


def on_each_device(f: Callable[..., T]) -> Callable[..., T]:
    """On a mesh, gather the arguments and have each device run all of `f`.

    XLA must not partition `f` by itself: it gets some scatters wrong, and refuses sums of bits.
    """

    def open_axes(mesh: Any) -> set[Any]:
        return {*mesh.explicit_axes, *mesh.auto_axes}

    @functools.wraps(f)
    def mapped(*args: Any, **kwargs: Any) -> T:
        leaves, structure = jax.tree.flatten((args, kwargs))
        arrays = {k: x for k, x in enumerate(leaves) if isinstance(x, jax.Array)}
        meshes = [get_abstract_mesh(), *(jax.typeof(x).sharding.mesh for x in arrays.values())]
        if (mesh := next(filter(open_axes, meshes), None)) is None:
            args, kwargs = replicated((args, kwargs))
            return replicated(f(*args, **kwargs))

        # XLA crashes on an empty operand of `shard_map`, so those are made anew inside.
        empty = {k: arrays.pop(k) for k, x in list(arrays.items()) if not x.size}

        def whole(arrays: dict[int, jax.Array]) -> T:
            arrays |= {k: jnp.zeros(x.shape, x.dtype) for k, x in empty.items()}
            own = (arrays.get(k, x) for k, x in enumerate(leaves))
            args, kwargs = jax.tree.unflatten(structure, own)
            return f(*args, **kwargs)

        specs: Any = {"in_specs": PartitionSpec(), "out_specs": PartitionSpec()}
        each = functools.partial(jax.shard_map, mesh=mesh, axis_names=open_axes(mesh), **specs)
        if mesh.explicit_axes:
            try:
                each(lambda: ())()
            except ValueError as error:  # the only sign that vmap has taken an axis
                raise ValueError(
                    "jaxalg cannot run under a vmap over an explicitly sharded axis: "
                    "put that vmap inside jax.shard_map"
                ) from error
            arrays = jax.reshard(arrays, NamedSharding(mesh, PartitionSpec()))
        return each(whole)(arrays)

    return mapped


def as_whole(x: jax.Array) -> dict[str, Any]:
    """The option that makes a rearrangement of x whole, if x is explicitly sharded."""
    sharding = jax.typeof(x).sharding
    return {"out_sharding": sharding.update(spec=PartitionSpec())} if any(sharding.spec) else {}
