"""Stand-ins for field values, which write down the arithmetic that is done with them."""

import enum
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from jaxalg._checks import is_on_host, static_int
from jaxalg.stark._field.array import FieldArray
from jaxalg.stark._field.fields import as_field
from jaxalg.stark._field.operands import Symbolic
from jaxalg.stark._field.ring import PrimeField
from jaxalg.stark._types import FieldLike


class Op(enum.IntEnum):
    """What a gate (op, a, b) stands for."""

    ADD = 0  # of the gates a and b, as are the next two
    SUBTRACT = 1
    MULTIPLY = 2
    INTEGER = 3  # a
    GIVEN = 4  # entry b of given array a
    MAIN = 5  # column a of the trace, b rows on
    EXTRA = 6  # the same, among the columns of the second round
    CHALLENGE = 7  # number a. This and the next are only in a circuit that is made for its digest.
    INVERSE = 8  # of gate a, which has no column in it
    FIXED = 9  # as for MAIN
    PERIODIC = 10
    DRAWN = 11  # entry a of the constants that lookups get from their challenges


Gate = tuple[Op, int, int]
OPERANDS = {Op.ADD: 2, Op.SUBTRACT: 2, Op.MULTIPLY: 2, Op.INVERSE: 1}  # how many gates it takes
COLUMNS = Op.MAIN, Op.FIXED, Op.EXTRA, Op.PERIODIC


class Tape:
    """The gates so far. Each comes after those that it uses, and none comes twice."""

    def __init__(self, base: PrimeField) -> None:
        self.base = base
        self.terms: dict[Gate, Term] = {}
        self.given: list[FieldArray] = []
        self._given_at: dict[int, int] = {}
        self.has_challenges = False

    def term(self, op: Op, a: int, b: int = 0, degree: int = 0) -> "Term":
        if (term := self.terms.get((op, a, b))) is None:
            term = self.terms[op, a, b] = Term(self, len(self.terms), degree)
        return term

    def columns(self, op: Op, width: int, rows_on: int) -> "Terms":
        return Terms(self, np.array([self.term(op, k, rows_on, 1) for k in range(width)], object))

    def challenges(self, count: int) -> "Terms":
        self.has_challenges = True
        return Terms(self, np.array([self.term(Op.CHALLENGE, k) for k in range(count)], object))

    def entries(self, x: Any) -> np.ndarray:
        """Any operand as an array of terms."""
        if isinstance(x, Terms | Term):
            self._require_own(x)
            return x._entries if isinstance(x, Terms) else np.array(x, object)
        if isinstance(x, list | tuple):
            return np.array([self.entries(item).tolist() for item in x], object)
        if isinstance(x, int):
            return np.array(self.term(Op.INTEGER, x % self.base.p), object)
        if not isinstance(x, FieldArray) and is_on_host(x) and np.asarray(x).dtype.kind in "biu":
            return self.entries(np.asarray(x).tolist())
        x = as_field("an operand in an AIR", x, self.base)
        if (place := self._given_at.setdefault(id(x), len(self.given))) == len(self.given):
            self.given.append(x)
        terms = [self.term(Op.GIVEN, place, k) for k in range(x.size)]
        return np.array(terms, object).reshape(x.shape)

    def gate_of(self, term: "Term") -> int:
        self._require_own(term)
        return term.gate

    def _require_own(self, x: "Expression") -> None:
        if x._tape is not self:
            raise ValueError("a value from one call of an AIR was kept for another")

    def value(self, entries: Any) -> Any:
        """The converse of `entries`."""
        if isinstance(entries, np.ndarray):
            return Terms(self, entries) if entries.ndim else entries.item()
        return entries if isinstance(entries, Term) else self.term(Op.INTEGER, int(entries))


class Expression(Symbolic):
    """The operators of a field array, as far as they give polynomials in the columns."""

    __slots__ = ("_tape",)
    _tape: Tape

    def _apply(self, f: Callable[[Any, Any], Any], left: FieldLike, right: FieldLike) -> FieldLike:
        return self._tape.value(f(self._tape.entries(left), self._tape.entries(right)))

    def __add__(self, other: FieldLike) -> FieldLike:
        return self._apply(operator.add, self, other)

    def __sub__(self, other: FieldLike) -> FieldLike:
        return self._apply(operator.sub, self, other)

    def __mul__(self, other: FieldLike) -> FieldLike:
        return self._apply(operator.mul, self, other)

    def __radd__(self, other: FieldLike) -> FieldLike:
        return self + other

    def __rsub__(self, other: FieldLike) -> FieldLike:
        return self._apply(operator.sub, other, self)

    def __rmul__(self, other: FieldLike) -> FieldLike:
        return self * other

    def __matmul__(self, other: FieldLike) -> FieldLike:
        return self._apply(operator.matmul, self, other)

    def __rmatmul__(self, other: FieldLike) -> FieldLike:
        return self._apply(operator.matmul, other, self)

    def __neg__(self) -> FieldLike:
        return 0 - self

    def __pow__(self, exponent: Any) -> FieldLike:
        least = None if self._tape.has_challenges else 0
        if (exponent := static_int("the exponent of a column", exponent, least)) < 0:
            return self.inverse() ** -exponent
        if exponent < 2:
            return self if exponent else self._apply(np.full_like, self, 1)
        root = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def __truediv__(self, other: FieldLike) -> FieldLike:
        if not isinstance(other, Expression):
            other = as_field("the divisor", other, self._tape.base)
        return self * other.inverse()

    def __rtruediv__(self, other: FieldLike) -> FieldLike:
        return self.inverse() * other

    def inverse(self) -> FieldLike:
        def inverted(x: Term) -> Term:
            if x.degree or not self._tape.has_challenges:
                self._refuse()
            return self._tape.term(Op.INVERSE, x.gate)

        return self._tape.value(np.frompyfunc(inverted, 1, 1)(self._tape.entries(self)))

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "a constraint is a polynomial, so an AIR cannot divide by a column, compare it or "
            "branch on it: return what must be zero, such as a * b - c"
        )

    __eq__ = __ne__ = __bool__ = _refuse


class Term(Expression):
    """One value."""

    __slots__ = ("degree", "gate")
    shape, ndim, size = (), 0, 1

    def __init__(self, tape: Tape, gate: int, degree: int) -> None:
        self._tape, self.gate, self.degree = tape, gate, degree

    def _apply(self, f: Callable[[Any, Any], Any], left: FieldLike, right: FieldLike) -> FieldLike:
        if not (type(left) is type(right) and left._tape is right._tape):
            return super()._apply(f, left, right)
        if f is operator.mul:
            op, degree = Op.MULTIPLY, left.degree + right.degree
        else:
            op, degree = (
                Op.ADD if f is operator.add else Op.SUBTRACT,
                max(left.degree, right.degree),
            )
        return self._tape.term(op, left.gate, right.gate, degree)

    def __repr__(self) -> str:
        return f"<a polynomial of degree {self.degree} in the columns>"


class Terms(Expression):
    """An array of values, with the methods of a field array."""

    __slots__ = ("_entries",)

    def __init__(self, tape: Tape, entries: np.ndarray) -> None:
        self._tape, self._entries = tape, entries

    def __getattr__(self, name: str) -> FieldLike:
        if name in ("shape", "ndim", "size"):
            return getattr(self._entries, name)
        if name == "T":
            return self.transpose()
        if name not in ("reshape", "ravel", "transpose", "sum", "prod", "cumsum", "cumprod"):
            raise AttributeError(f"the rows of an AIR have no attribute {name!r}")
        return lambda *args, **kwargs: self._tape.value(
            getattr(self._entries, name)(*args, **kwargs)
        )

    def __getitem__(self, index: Any) -> FieldLike:
        return self._tape.value(self._entries[index])

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[FieldLike]:
        return map(self._tape.value, self._entries)

    def __repr__(self) -> str:
        return f"<polynomials in the columns, of shape {self.shape}>"


class Row(Terms):
    """What an AIR is given: a row of the trace, with that of the statement's own columns."""

    __slots__ = ("fixed", "periodic")

    def __init__(self, main: Terms, fixed: Terms, periodic: Terms) -> None:
        super().__init__(main._tape, main._entries)
        self.fixed, self.periodic = fixed, periodic


def tape_of(*operands: Any) -> Tape | None:
    return next((x._tape for x in operands if isinstance(x, Expression)), None)
