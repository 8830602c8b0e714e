"""What an AIR is written with."""

import dataclasses
import enum
from collections.abc import Callable
from typing import Any

import jax

from jaxalg._checks import static_int
from jaxalg.stark._field import FieldArray, base_columns, in_field
from jaxalg.stark._types import Air, FieldLike

MAX_COLUMNS = 2**20


class Rows(enum.IntEnum):
    """Where a constraint holds."""

    EVERY = 0
    TRANSITION = 1
    FIRST = 2
    LAST = 3


@dataclasses.dataclass(frozen=True)
class Rule:
    rows: Rows
    value: FieldLike


@dataclasses.dataclass(frozen=True)
class Lookup:
    values: FieldLike
    table: FieldLike
    counts: FieldLike
    when: FieldLike


@dataclasses.dataclass(frozen=True)
class OnBus:
    bus: str
    values: FieldLike
    count: FieldLike
    weight: int
    is_received: bool

    def __post_init__(self) -> None:
        if not isinstance(self.bus, str):
            raise TypeError(f"bus must be a name, such as 'byte', not {self.bus!r}")


def first(value: FieldLike) -> FieldLike:
    """A constraint on the first row alone.

    Args:
        value: a polynomial in the columns, or an array of them, that must be zero there.

    Returns:
        A rule, for the list that an AIR returns.

    Examples:
        >>> from jaxalg.stark import Goldilocks, check_trace
        >>> check_trace(lambda row, _, public: [first(row[0] - 5)], Goldilocks([[5, 6]]), [])
    """
    return Rule(Rows.FIRST, value)


def last(value: FieldLike) -> FieldLike:
    """A constraint on the last row alone.

    Args:
        value: a polynomial in the columns, or an array of them, that must be zero there.

    Returns:
        A rule, for the list that an AIR returns.

    Examples:
        >>> from jaxalg.stark import Goldilocks, check_trace
        >>> check_trace(lambda row, _, public: [last(row - public)], Goldilocks([[5, 6]]), [6])
    """
    return Rule(Rows.LAST, value)


def transition(value: FieldLike) -> FieldLike:
    """A constraint on every row but the last, whose next row would be the first.

    Args:
        value: a polynomial in the columns, or an array of them, that must be zero there.

    Returns:
        A rule, for the list that an AIR returns.

    Examples:
        >>> from jaxalg.stark import Goldilocks, check_trace
        >>> def counter(row, next_row, public):
        ...     return [transition(next_row[0] - row[0] - 1)]
        >>> check_trace(counter, Goldilocks([[5, 6, 7, 8]]), [])
    """
    return Rule(Rows.TRANSITION, value)


def lookup(
    values: FieldLike, table: FieldLike, counts: FieldLike, *, when: FieldLike = 1
) -> FieldLike:
    """The rule that each row's `values` are the `table` of some row.

    It adds one column to the second round, and one constraint whose degree is one more than those
    of `values` and `table` together.

    Args:
        values: a polynomial in the columns, or a list of them.
        table: as many.
        counts: how often this row's `table` is looked up in all. With 1, the rule says that the
            values are a permutation of the table.
        when: how often this row looks its values up. Other constraints must keep it to 0 or 1, or
            at least small, since the counts are compared modulo p.

    Returns:
        A rule, for the list that an AIR returns.

    Examples:
        >>> from jaxalg.stark import Goldilocks, check_trace
        >>> trace = Goldilocks([[3, 0, 3, 3], [0, 1, 2, 3], [1, 0, 0, 3]])
        >>> check_trace(lambda row, _, public: [lookup(*row)], trace, [])

    References:
        U. Haböck, Multivariate lookups based on logarithmic derivatives, ePrint 2022/1530.
    """
    return Lookup(values, table, counts, when)


def send(bus: str, values: FieldLike, count: FieldLike = 1, weight: int = 1) -> FieldLike:
    """A message in each row. Over all tables, the counts of each message on a bus must add up to 0.

    Args:
        bus: its name. All its messages must have one length.
        values: a polynomial in the columns, or a list of them.
        count: how often this row sends them. It may be negative.
        weight: a bound on the size of that count, which other rules must enforce. Counts add up
            modulo p, so a statement is refused unless the weights of all rows stay under p.

    Returns:
        A rule, for the list that an AIR returns.

    Examples:
        >>> from jaxalg.stark import Goldilocks, check_trace
        >>> def shuffle(row, next_row, public):
        ...     return [send("cards", row[0]), receive("cards", row[1])]
        >>> check_trace(shuffle, Goldilocks([[1, 2, 3, 4], [3, 1, 4, 2]]), [])

    References:
        U. Haböck, Multivariate lookups based on logarithmic derivatives, ePrint 2022/1530.
    """
    return OnBus(bus, values, count, static_int("weight", weight, 1), False)


def receive(bus: str, values: FieldLike, count: FieldLike = 1) -> FieldLike:
    """A message that a row offers: as for `send`, but with minus the count, and no weight.

    Args:
        bus: its name.
        values: a polynomial in the columns, or a list of them.
        count: how often they are sent in all, which needs no rule of its own.

    Returns:
        A rule, for the list that an AIR returns.

    Examples:
        >>> from jaxalg.stark import Goldilocks, check_trace
        >>> def bits(row, next_row, public):
        ...     return [send("bit", row[0]), receive("bit", row[1], count=row[2])]
        >>> check_trace(bits, Goldilocks([[1, 1], [0, 1], [0, 2]]), [])
    """
    return OnBus(bus, values, count, 0, True)


@dataclasses.dataclass(frozen=True)
class TwoRounds:
    """An AIR with extra columns, which depend on challenges drawn after the trace is committed.

    It needs `LambdaVM`. For a lookup, `lookup` does all of this, and may not use these columns.

    Attributes:
        constraints: `f(row, next_row, public, extra, next_extra, challenges)`, as for any AIR.
        columns: `f(trace, public, challenges)`, which gives a field array of shape (width, rows).
        width: how many columns that is.
        challenges: how many there are, each in the protocol's extension.

    Examples:
        >>> from jaxalg.stark import Goldilocks, check_trace
        >>> def same_product(row, next_row, public, extra, next_extra, challenges):
        ...     a, b = challenges - row
        ...     c, d = challenges - next_row
        ...     step = next_extra * d - extra * c
        ...     return [first(extra * b - a), transition(step), last(extra - 1)]
        >>> def ratios(trace, public, challenges):
        ...     return ((challenges - trace[:1]) / (challenges - trace[1:])).cumprod(axis=1)
        >>> permutation = TwoRounds(same_product, ratios, width=1, challenges=1)
        >>> check_trace(permutation, Goldilocks([[1, 2, 3, 4], [3, 1, 4, 2]]), [])
    """

    constraints: Callable[..., Any]
    columns: Callable[..., Any]
    width: int
    challenges: int

    def __post_init__(self) -> None:
        for name in "width", "challenges":
            object.__setattr__(self, name, static_int(name, getattr(self, name), 1, MAX_COLUMNS))


def own_width(air: Air) -> int:
    """The columns of the second round that an AIR makes itself. Those of its lookups follow."""
    return air.width if isinstance(air, TwoRounds) else 0


def own_challenges(air: Air) -> int:
    return air.challenges if isinstance(air, TwoRounds) else 0


def own_columns(
    air: TwoRounds, trace: FieldArray, public: FieldArray, challenges: FieldArray
) -> jax.Array:
    """As base columns."""
    columns, shape = air.columns(trace, public, challenges), (air.width, trace.shape[1])
    if not isinstance(columns, FieldArray) or columns.shape != shape:
        found = columns.shape if isinstance(columns, FieldArray) else type(columns).__name__
        raise ValueError(f"the AIR's columns must be a field array of shape {shape}, not {found}")
    return base_columns(in_field(columns, challenges._field))
