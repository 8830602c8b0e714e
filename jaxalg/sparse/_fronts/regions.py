"""The steps of a sweep, and the regions of a front that they work on."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp

from jaxalg._types import Integer
from jaxalg.sparse._symbolic.schedule import Extent


class Block(NamedTuple):
    """What these rows and columns hold of a lower triangle."""

    top: Integer
    bottom: Integer
    left: Integer
    right: Integer


def square(front: Extent) -> Block:
    return Block(front.first, front.border, front.first, front.border)


def slabs(front: Extent) -> Block:
    """The rest of the panel."""
    return Block(front.border, front.end, front.first, front.border)


def shared_with_children(front: Extent) -> Block:
    """All of it, unless it lies in place after another link."""
    end = jnp.where(front.previous < 0, front.end, front.first)
    return Block(front.first, end, front.first, end)


class Step(NamedTuple):
    """`run(front, block, *refs)`, on a region of each front. Its blocks are independent."""

    run: Callable[..., None]
    region: Callable[[Extent], Block]
    reads_ahead: bool = False  # what no task writes, and then calls `front.wait` itself
