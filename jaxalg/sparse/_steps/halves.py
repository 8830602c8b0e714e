"""The two halves of a factor, with which a solve goes up the tree and then down."""

import dataclasses
from collections.abc import Callable

import jax

from jaxalg._backend import Ref
from jaxalg.sparse._fronts.front import Front, Turns
from jaxalg.sparse._fronts.rotations import Rotation, Rotations, turns_of
from jaxalg.sparse._scalars import Scalar, Storage
from jaxalg.sparse._scalars.arithmetic import real
from jaxalg.sparse._scalars.mirrored import Mirrored, lower_half, upper_half


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Half:
    """L, or else the conjugate transpose of the upper half. It holds arrays, or refs to them."""

    panels: Storage
    rotations: Rotations | None
    is_upper: bool = dataclasses.field(metadata={"static": True})
    is_general: bool = dataclasses.field(metadata={"static": True})

    def pivot(self, place: jax.Array) -> Scalar:
        return self.panels[place].conj() if self.is_general else real(self.panels[place])

    def turns(self, front: Front) -> Turns:
        """Those of a front's own entries of x: into the pivots' coordinates, or else back out."""
        turns = turns_of(front, self.rotations, last_first=self.is_upper)
        as_applied = Rotation.transposed if self.is_upper else Rotation.conj
        return lambda body, state: turns(lambda turn, x: body(as_applied(turn), x), state)

    def rotate(self, front: Front, x: Ref, place: Callable[[jax.Array], jax.Array]) -> None:
        def rotate(turn: Rotation, _: None) -> None:
            front.change_once(x, [place(turn.x), place(turn.y)], turn.of)

        if self.rotations is not None:
            front.apart(lambda: self.turns(front)(rotate, None))


def halves(panels: Storage, rotations: Rotations | None) -> tuple[Half, Half]:
    """The upper part of a mirrored rotation acts on the rows of A, and so on the right side."""
    is_general = isinstance(panels, Mirrored)
    return (
        Half(lower_half(panels), upper_half(rotations), False, is_general),
        Half(upper_half(panels), lower_half(rotations), True, is_general),
    )
