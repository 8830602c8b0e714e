"""What the calls take: a bare AIR, a table, a list of tables or a setup, with traces and values."""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxalg._checks import integers, is_concrete
from jaxalg.stark._air.rules import TwoRounds
from jaxalg.stark._air.table import Table, checked_columns, heights_of
from jaxalg.stark._field import FieldArray, PrimeField, as_field, base_of
from jaxalg.stark._protocol.protocol import AnyProtocol, scheme_of
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._statement.setup import Setup, is_list, listed
from jaxalg.stark._types import Air, FieldLike


class Stated(NamedTuple):
    tables: tuple[Table, ...]
    is_list: bool
    setup: Setup | None = None

    @property
    def names(self) -> list[str]:
        """For errors. Tables that share a name also get their numbers."""
        counts = collections.Counter(x.name for x in self.tables)
        return [
            repr(x.name) if counts[x.name] == 1 else f"{k} ({x.name!r})"
            for k, x in enumerate(self.tables)
        ]

    def each(self, name: str, given: Any) -> Sequence[Any]:
        """An argument that has an item for each table, if they are a list."""
        if not self.is_list:
            return [given]
        if not is_list(given) or len(given) != len(self.tables):
            raise ValueError(
                f"{name} must be a list with an item for each of {len(self.tables)} tables"
            )
        return given

    def given_publics(self, public: Any) -> Sequence[Any]:
        has_none = public is None or (is_list(public) and not public)
        return [None] * len(self.tables) if has_none else self.each("public", public)

    def publics(self, public: Any, base: PrimeField) -> tuple[FieldArray, ...]:
        return tuple(_checked_public(x, base) for x in self.given_publics(public))

    def scheme(self, protocol: AnyProtocol, *arrays: Any) -> Scheme:
        """Over the field of some arrays, of the fixed columns, or of the setup."""
        fixed = [x.fixed for x in self.tables]
        if self.setup is None:
            return scheme_of(protocol, *arrays, *fixed)
        own = scheme_of(self.setup.protocol)
        if scheme_of(protocol, own.challenges, *arrays) != own:
            raise ValueError(f"this setup is for another protocol: {self.setup.protocol}")
        return own


def is_bare(air: Air) -> bool:
    return callable(air) or isinstance(air, TwoRounds)


def stated(air: Any) -> Stated:
    """For anything but a bare AIR."""
    tables, setup = (air.tables, air) if isinstance(air, Setup) else (air, None)
    return Stated(listed(tables), is_list(tables), setup)


def with_traces(air: Any, trace: Any) -> tuple[Stated, Sequence[FieldArray]]:
    if is_bare(air):
        columns, rows = checked_columns("trace", trace)
        air = Table(air, rows, columns)
    own = stated(air)
    traces = own.each("trace", trace)
    for name, table, x in zip(own.names, own.tables, traces, strict=True):
        columns, rows = checked_columns("trace", x)
        if columns != table.columns or rows not in heights_of(table):
            shape = table.columns, table.rows
            raise ValueError(f"the trace of table {name} must have shape {shape}, not {x.shape}")
    base_of(*traces, *(x.fixed for x in own.tables))  # refuses several fields
    return own, traces


def _checked_public(public: FieldLike, base: PrimeField) -> FieldArray:
    given = [] if public is None else public
    public = as_field("public", given, base)
    if not isinstance(given, FieldArray):
        _require_canonical(integers("public", given), base)
    if public._field.degree > 1:
        raise TypeError("public must lie in the base field, as the trace does")
    if public.ndim != 1:
        raise ValueError(f"public must have one axis, not shape {public.shape}")
    return public


def _require_canonical(public: FieldLike, base: PrimeField) -> None:
    """Reduced, two claims would share their proofs. A verifier's values are never traced."""
    known = np.ravel(public).tolist() if is_concrete(public) else []
    if strays := [x for x in known if not 0 <= x < base.p]:
        raise ValueError(
            f"public integers must be from 0 to p - 1 = {base.p - 1}, not {strays[0]}: "
            f"to mean its residue, pass stark.{base}(public)"
        )
