"""A pass over the tree, in which each front goes through the same steps on either device."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap

from jaxalg._backend import SERIAL, Ref, choose, eager, loop
from jaxalg._types import Carry, Tree
from jaxalg.sparse._fronts.front import Front
from jaxalg.sparse._fronts.front_cpu import VectorFront
from jaxalg.sparse._fronts.regions import Step
from jaxalg.sparse._fronts.tasks import by_tasks
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._scalars.dual import Dual
from jaxalg.sparse._symbolic.schedule import Extent, Schedule, Tables

T = TypeVar("T")


class Unsigned:
    """A ref whose indices are plainly not negative, which spares a CPU tests at each access."""

    def __init__(self, ref: Ref) -> None:
        self.ref, self.shape, self.dtype = ref, ref.shape, ref.dtype

    def __getitem__(self, index: Any) -> jax.Array:
        return self.ref[jax.tree.map(lambda k: k & LARGEST_INDEX, index)]

    def __setitem__(self, index: Any, x: jax.Array) -> None:
        self.ref[jax.tree.map(lambda k: k & LARGEST_INDEX, index)] = x


def run_steps(steps: Sequence[Step], front: Front, *refs: Ref) -> None:
    for step in steps:
        step.run(front, step.region(front.extent), *refs)


def sweep(
    name: str,
    schedule: Schedule,
    steps: Sequence[Step],
    inputs: Sequence[Tree],
    state: Carry,
    from_root: bool = False,
    by_size: Callable[..., None] = run_steps,
) -> Carry:
    """The state after each front has been through the steps. The name is that of the kernel.

    Steps get refs for the inputs, and then for the parts of the state. A CPU calls
    `by_size(steps, front, *refs)`, which gives the same bits and is quicker on a small front.
    """
    if not len(schedule.pivots):
        return state
    # The longer program is not worth it where steps take long to compile, or are seldom run.
    run = run_steps if isinstance(state[0], Dual) or eager.for_rare_calls.value else by_size

    @sequential_vmap
    def on_cpu(schedule: Schedule, inputs: Sequence[Tree], state: Carry) -> Carry:
        def body(front: Front, inputs: Sequence[Tree], state: Carry) -> None:
            run(steps, front, *inputs, *state)

        return each_front(schedule.tables, body, inputs, state, from_root)

    kernel = functools.partial(by_tasks, steps, from_root, name)
    return choose(on_cpu, kernel, schedule, inputs, state)


def each_front(
    tables: Tables, body: Callable[..., None], inputs: Tree, state: T, from_root: bool
) -> T:
    """Call `body(front, input refs, state refs)` on each front in turn, on one core."""
    is_front = Extent(*tables.extents.T).end > 0  # and not padding
    count = is_front.sum(keepdims=True, dtype=jnp.int32)
    arrays, structure = jax.tree.flatten((count, tables, inputs, state))

    def all_fronts(_: jax.Array, *refs: Ref) -> None:
        count, tables, inputs, state = jax.tree.unflatten(structure, map(Unsigned, refs))

        def one_front(k: jax.Array, _: None) -> None:
            body(VectorFront.at(tables, count[0] - 1 - k if from_root else k), inputs, state)

        loop(count[0], one_front, None)

    held = len(jax.tree.leaves(state))
    results = SERIAL.for_each(1, all_fronts, arrays[:-held], arrays[-held:])
    return jax.tree.unflatten(jax.tree.structure(state), results)
