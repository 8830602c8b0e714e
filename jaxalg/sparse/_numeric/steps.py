"""The steps of a sweep, and the regions of a front that they work on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxalg.sparse._symbolic.schedule import Facts


class Block(NamedTuple):
    """What these rows and columns hold of a lower triangle."""

    top: Any
    bottom: Any
    left: Any
    right: Any


def square(front: Facts) -> Block:
    return Block(front.first, front.border, front.first, front.border)


def slabs(front: Facts) -> Block:
    """The rest of the panel."""
    return Block(front.border, front.end, front.first, front.border)


def shared_with_children(front: Facts) -> Block:
    """All of it, unless it lies in place after another link."""
    end = jnp.where(front.previous < 0, front.end, front.first)
    return Block(front.first, end, front.first, end)


class Step(NamedTuple):
    """`run(front, block, *refs)`, on a region of each front. Its blocks are independent."""

    run: Callable[..., None]
    region: Callable[[Facts], Block]
