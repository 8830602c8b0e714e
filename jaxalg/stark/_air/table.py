"""A table: an AIR with its sizes, and with the columns that belong to the statement."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxalg._checks import integers, static_int
from jaxalg._values import Record, restore
from jaxalg.stark._air.rules import MAX_COLUMNS, TwoRounds
from jaxalg.stark._field import FieldArray, require_field
from jaxalg.stark._poly.domain import LARGEST, length_of, power_of_two
from jaxalg.stark._types import Air, AnyFieldArray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Table(Record):
    """What prover and verifier both know of a table. It is a pytree, whose leaves are `fixed`.

    Attributes:
        air: `f(row, next_row, public)`, as for `prove`. It finds the columns below in `row.fixed`
            and `row.periodic`, and in those of `next_row`.
        rows: a power of two. Without fixed columns, it may be a `range` of the heights to accept.
        columns: of the trace.
        fixed: a field array of shape (columns, rows) that belongs to the statement, such as a
            program. `setup` commits to it.
        periodic: lists of integers, each with a power of two of them. Row r has entry r modulo
            that length. They are not committed.
        opens_next: whether the proof opens the trace in the next row too. If no rule reads that
            row, False makes the proof smaller. If one does, False is refused.
        opens_next_fixed: the same for the fixed columns.
        fixed_columns: their number, for a verifier that has their commitment and not their values.
        name: for errors. By default it is that of the AIR.

    Examples:
        >>> from jaxalg import stark
        >>> def mimc(row, next_row, public):
        ...     return [stark.transition(next_row[0] - (row[0] + row.periodic[0]) ** 3)]
        >>> table = Table(mimc, rows=4, columns=1, periodic=[[1, -7]])
        >>> table
        Table('mimc', rows=4, columns=1)
        >>> stark.check_trace(table, stark.Goldilocks([[1, 8, 1, 8]]), [])
    """

    air: Air
    rows: int | range
    columns: int
    _: dataclasses.KW_ONLY
    fixed: AnyFieldArray = None
    periodic: Sequence[Sequence[int]] = ()
    opens_next: bool = True
    opens_next_fixed: bool = True
    fixed_columns: int = 0
    name: str = ""

    def __post_init__(self) -> None:
        if not (callable(self.air) or isinstance(self.air, TwoRounds)):
            raise TypeError(f"air must be a function of (row, next_row, public), not {self.air!r}")
        rows = self.rows if isinstance(self.rows, range) else power_of_two("rows", self.rows)
        fixed_columns = static_int("fixed_columns", self.fixed_columns, 0, MAX_COLUMNS)
        if isinstance(rows, range) and (fixed_columns or self.fixed is not None):
            raise ValueError("a table with fixed columns has one height: give rows as an integer")
        if self.fixed is not None:
            found = checked_columns("fixed", self.fixed)
            if found != (stated := (fixed_columns or found[0], rows)):
                raise ValueError(f"fixed must have shape {stated}, not {found}")
            fixed_columns = found[0]
        checked = {
            "rows": rows,
            "columns": static_int("columns", self.columns, 1, MAX_COLUMNS),
            "periodic": tuple(map(_checked_period, self.periodic)),
            "opens_next": bool(self.opens_next),
            "opens_next_fixed": bool(self.opens_next_fixed),
            "fixed_columns": fixed_columns,
            "name": str(self.name or getattr(self.air, "__name__", type(self.air).__name__)),
        }
        restore(self, checked)
        if not heights_of(self):
            least = f", of at least {period_of(self)} for its periodic columns" * bool(
                self.periodic
            )
            raise ValueError(f"rows={rows} holds no power of two that a trace can have{least}")

    def __repr__(self) -> str:
        return f"Table({self.name!r}, rows={self.rows}, columns={self.columns})"


def _flatten(table: Table) -> tuple[list[Any], Any]:
    return [table.fixed], tuple(sorted(x for x in vars(table).items() if x[0] != "fixed"))


def _rebuild(settings: Any, leaves: Sequence[Any]) -> Table:
    restore(table := object.__new__(Table), dict(settings, fixed=leaves[0]))
    return table


jax.tree_util.register_pytree_node(Table, _flatten, _rebuild)


def _checked_period(column: Any) -> tuple[int, ...]:
    if isinstance(column, FieldArray):
        column = column.to_numpy()
    if (values := np.asarray(integers("periodic", column))).ndim != 1:
        raise ValueError("periodic must be a list of columns, each a list of integers")
    power_of_two("the length of a periodic column", len(values))
    return tuple(map(int, values))


def checked_columns(name: str, x: Any) -> tuple[int, int]:
    require_field(name, x)
    if x._field.degree > 1:
        raise TypeError(f"{name} must lie in the base field: give each coordinate a column")
    if x.ndim != 2 or not 1 <= len(x) <= MAX_COLUMNS:
        raise ValueError(
            f"{name} must have shape (columns, rows), with 1 to 2**20 columns, not {x.shape}"
        )
    return len(x), length_of(name, x)


def period_of(table: Table) -> int:
    """That of all its periodic columns together."""
    return max(map(len, table.periodic), default=1)


def periodic_columns(table: Table, base: Any) -> np.ndarray:
    """One period of them all."""
    columns = [[x % base.p for x in own] * (period_of(table) // len(own)) for own in table.periodic]
    return np.array(columns, base.dtype).reshape(len(columns), period_of(table))


def heights_of(table: Table) -> list[int]:
    """Those that it accepts."""
    stated = table.rows if isinstance(table.rows, range) else [table.rows]
    return [
        2**k for k in range(LARGEST.bit_length()) if 2**k in stated and 2**k >= period_of(table)
    ]
