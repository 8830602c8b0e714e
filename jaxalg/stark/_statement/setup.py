"""Tables whose fixed columns are committed, once for all their proofs."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from jaxalg._types import ArrayLike
from jaxalg._values import Record, restore_wide
from jaxalg.stark._air.table import Table, heights_of
from jaxalg.stark._field import as_bytes, to_words
from jaxalg.stark._proof.commitments import (
    Blocks,
    Committed,
    capacity_for,
    committed,
    interpolated,
    side_by_side,
)
from jaxalg.stark._proof.outline import MAX_TABLES
from jaxalg.stark._protocol.protocol import AnyProtocol, scheme_of
from jaxalg.stark._protocol.scheme import Scheme


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Setup(Record):
    """What `setup` gives. `prove`, `verify_proof` and `check_trace` take it in place of the tables.

    It is a pytree, so pass it to jitted functions as an argument.

    Attributes:
        tables: one `Table`, or a tuple of them.
        protocol: that it is for, with its `field`.
        commitment: the cap of all fixed columns, as uint8 of shape (cap, 32), or None without any.

    Examples:
        >>> from jaxalg import stark
        >>> def copy(row, next_row, public):
        ...     return [row - row.fixed]
        >>> table = stark.Table(copy, rows=4, columns=1, fixed=stark.Goldilocks([[3, 1, 4, 1]]))
        >>> setup(table, stark.Plonky3())
        Setup(Table('copy', rows=4, columns=1))
    """

    tables: Table | tuple[Table, ...]
    protocol: AnyProtocol
    commitment: ArrayLike
    _committed: Committed | None = None
    _capacity: int | None = dataclasses.field(default=None, metadata={"static": True})

    __setstate__ = restore_wide

    def for_verifier(self) -> "Setup":
        """The same, without the values of the fixed columns.

        Returns:
            A small value, which serves only `verify_proof`.

        Examples:
            >>> from jaxalg import stark
            >>> table = stark.Table(max, rows=4, columns=1, fixed=stark.Goldilocks([[3, 1, 4, 1]]))
            >>> key = setup(table, stark.Plonky3()).for_verifier()
            >>> key.tables.fixed, key.tables.fixed_columns, key.commitment.shape
            (None, 1, (1, 32))
        """
        tables = tuple(dataclasses.replace(x, fixed=None) for x in listed(self.tables))
        return Setup(tables if is_list(self.tables) else tables[0], self.protocol, self.commitment)

    def __eq__(self, other: object) -> bool:
        """With or without the extension of the fixed columns, which a pickle leaves out."""
        return isinstance(other, Setup) and Record.__eq__(self._light(), other._light())

    def __hash__(self) -> int:
        return Record.__hash__(self._light())

    def _light(self) -> "Setup":
        return Setup(self.tables, self.protocol, self.commitment)

    def __repr__(self) -> str:
        return f"Setup({self.tables})"


def setup(
    tables: Table | Sequence[Table], protocol: AnyProtocol, commitment: ArrayLike = None
) -> Setup:
    """Commit to the fixed columns of some tables.

    Args:
        tables: a `Table`, or a list of them.
        protocol: of their proofs.
        commitment: for a verifier whose tables have `fixed_columns` in place of their values. It
            must come from a setup that the verifier trusts, and never with a proof.

    Returns:
        What serves in place of the tables.

    Raises:
        ValueError: if values are missing and there is no commitment, or a commitment does not fit.

    Examples:
        >>> from jaxalg import stark
        >>> def copy(row, next_row, public):
        ...     return [row - row.fixed]
        >>> protocol, digits = stark.Plonky3(), stark.Goldilocks([[3, 1, 4, 1]])
        >>> key = setup(stark.Table(copy, rows=4, columns=1, fixed=digits), protocol)
        >>> proof = stark.prove(key, digits, [], protocol)
        >>> known = stark.Table(copy, rows=4, columns=1, fixed_columns=1)
        >>> stark.verify_proof(setup(known, protocol, key.commitment), proof, [], protocol)
        True
    """
    own = listed(tables)
    tables, scheme = (
        own if is_list(tables) else own[0],
        scheme_of(protocol, *(x.fixed for x in own)),
    )
    if not (fixed := [x for x in own if x.fixed_columns]):
        if commitment is not None:
            raise ValueError("these tables have no fixed columns, and so no commitment")
        return Setup(tables, scheme.protocol, None)
    require_tables(scheme, "fixed columns")
    heights = [heights_of(x)[0] for x in fixed]
    scheme.layers(*(rows * scheme.blowup for rows in heights))  # refuses rows that do not fit
    if commitment is not None:
        if any(x.fixed is not None for x in fixed):
            raise ValueError("give the values of the fixed columns or their commitment, not both")
        return Setup(tables, scheme.protocol, _checked_cap(commitment, max(heights), scheme))
    # A proof in other room commits again, which then costs little beside its other rounds.
    widest = max(sum(x.fixed_columns for x in fixed if x.rows == rows) for rows in set(heights))
    capacity = capacity_for(max(heights_of(x)[-1] for x in own), widest, scheme.blowup)
    made = committed(
        interpolated(fixed_blocks(own, capacity), capacity, scheme.base), capacity, scheme
    )
    return Setup(tables, scheme.protocol, made.cap, made, capacity)


def is_list(tables: object) -> bool:
    return isinstance(tables, list | tuple)


def listed(tables: Table | Sequence[Table]) -> tuple[Table, ...]:
    own = tuple(tables) if isinstance(tables, list | tuple) else (tables,)
    if not own or not all(isinstance(x, Table) for x in own):
        raise TypeError(
            "air must be a function of (row, next_row, public), a stark.Table or a list of tables, "
            f"and setup takes only tables, not {tables!r}"
        )
    if len(own) > MAX_TABLES:
        raise ValueError(f"a proof has at most {MAX_TABLES} tables, not {len(own)}")
    return own


def require_tables(scheme: Scheme, what: str) -> None:
    if not scheme.has_tables:
        raise ValueError(
            f"LambdaVM proves one plain table, and has no place for {what}: use stark.Plonky3"
        )


def fixed_blocks(tables: Sequence[Table], capacity: int | None) -> Blocks:
    fixed = [fixed_values(x) for x in tables if x.fixed_columns]
    return side_by_side(((x.shape[1], x, len(x)) for x in fixed), capacity)


def fixed_values(table: Table) -> jax.Array:
    if table.fixed is None:
        raise ValueError(
            f"{table.name!r} lacks the values of its fixed columns: only a verifier can do without "
            "them, by setup(tables, protocol, commitment)"
        )
    return table.fixed.to_jax()


def _checked_cap(commitment: ArrayLike, rows: int, scheme: Scheme) -> np.ndarray:
    cap, hash = np.array(as_bytes("commitment", commitment)), scheme.hash
    shape = min(scheme.cap, rows * scheme.blowup), hash.digest_bytes
    if cap.size != shape[0] * shape[1]:
        raise ValueError(f"commitment must be bytes of shape {shape}, not {cap.shape}")
    if not hash.are_digests(to_words(cap.reshape(shape), scheme.base.dtype)).all():
        raise ValueError("commitment holds a number of p or more, so it is no digest of this hash")
    return cap.reshape(shape)
