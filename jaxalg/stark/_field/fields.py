"""The kinds of field array."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np

from jaxalg._checks import require_x64, static_int
from jaxalg.stark._field.array import FieldArray
from jaxalg.stark._field.bears import BABYBEAR, KOALABEAR
from jaxalg.stark._field.extension import RULES, Field, Planes, Rule
from jaxalg.stark._field.goldilocks import GOLDILOCKS
from jaxalg.stark._field.operands import base_of, embedded, field_of, residues, wrap
from jaxalg.stark._field.ring import PrimeField
from jaxalg.stark._field.scalar import is_field
from jaxalg.stark._types import AnyFieldArray, FieldLike, FieldName


class BaseArray(FieldArray):
    """An array over a prime field."""

    __slots__ = ()
    _base: ClassVar[PrimeField]
    p: ClassVar[int]

    def __init__(self, x: FieldLike) -> None:
        self._field = Field(self._base)
        is_own = isinstance(x, FieldArray) and x._field == self._field
        self._planes = x._planes if is_own else (residues("x", x, self._base),)

    @classmethod
    def _field_for(cls) -> Field:
        return Field(cls._base)


class Goldilocks(BaseArray):
    """An array over the field of p = 2**64 - 2**32 + 1 elements.

    It has `+`, `-`, `*`, `/`, `**`, `==` and indexing. Operators broadcast, and accept integers and
    arrays over the field's extensions.

    Args:
        x: integers of any size and sign, which are reduced modulo p.

    Raises:
        TypeError: for floats, or for an array over another field.
        ValueError: if JAX's 64-bit mode is off.

    Examples:
        >>> Goldilocks([2**64, -1]) * 2
        Goldilocks([          8589934590, 18446744069414584319])
    """

    __slots__ = ()
    _base, p = GOLDILOCKS, GOLDILOCKS.p


class KoalaBear(BaseArray):
    """An array over the field of p = 2**31 - 2**24 + 1 elements, in all else like `Goldilocks`.

    Args:
        x: integers of any size and sign, which are reduced modulo p.

    Examples:
        >>> KoalaBear([2**31, -1]) * 2
        KoalaBear([  33554430, 2130706431])
    """

    __slots__ = ()
    _base, p = KOALABEAR, KOALABEAR.p


class BabyBear(BaseArray):
    """An array over the field of p = 2**31 - 2**27 + 1 elements, in all else like `Goldilocks`.

    Args:
        x: integers of any size and sign, which are reduced modulo p.

    Examples:
        >>> BabyBear([2**31, -1]) * 2
        BabyBear([ 268435454, 2013265919])
    """

    __slots__ = ()
    _base, p = BABYBEAR, BABYBEAR.p


class ExtensionArray(FieldArray):
    """An array over an extension. One option of each kind says which."""

    __slots__ = ()

    def _fill(self, x: FieldLike, option: Any) -> None:
        degree = next(k for k, kind in EXTENSIONS.items() if isinstance(self, kind))
        is_given = option is None and isinstance(x, FieldArray) and x._field.degree == degree
        self._field = x._field if is_given else self._field_for(option)
        if isinstance(x, FieldArray):
            field_of(self, x)  # refuses to move an element to another field
            self._planes = embedded(x._planes, degree)
            return
        values = residues("x", x, self._field.base)
        if values.shape[-1:] != (degree,):
            raise ValueError(
                f"x needs a trailing axis of {degree}, not shape {values.shape}: "
                f"to embed base elements, use Ext{degree}({self._field.base}(x))"
            )
        self._planes = jnp.unstack(values, axis=-1)


def _checked_extension(name: str, degree: int, rule: Sequence[int] | None) -> Field:
    if rule is None:
        return Field(GOLDILOCKS, degree, RULES[GOLDILOCKS, degree])
    if np.shape(rule) != (2,):
        raise ValueError(
            f"{name} must be a pair (c0, c1), for w**{degree} = c0 + c1 w, not {rule!r}"
        )
    c0, c1 = (static_int(name, c, None) % GOLDILOCKS.p for c in rule)
    if not is_field(field := Field(GOLDILOCKS, degree, (c0, c1))):
        raise ValueError(f"w**{degree} = {c0} + {c1} w has a root modulo p, and so gives no field")
    return field


class Ext2(ExtensionArray):
    """An array over a quadratic extension of `Goldilocks`, with the same operators.

    Args:
        x: integers with a trailing axis [a0, a1] for a0 + a1 w, or a `Goldilocks` array, which is
            embedded.
        quadratic: (c0, c1) for w**2 = c0 + c1 w. By default w**2 = 7.

    Raises:
        ValueError: if `x` lacks that axis, or the quadratic has a root and so gives no field.

    Examples:
        >>> Ext2([1, 2]) * Ext2([0, 1])
        Ext2([14,  1])
    """

    __slots__ = ()

    def __init__(self, x: FieldLike, quadratic: Sequence[int] | None = None) -> None:
        self._fill(x, quadratic)

    @classmethod
    def _field_for(cls, quadratic: Sequence[int] | None = None) -> Field:
        return _checked_extension("quadratic", 2, quadratic)

    @property
    def quadratic(self) -> Rule:
        """(c0, c1), where w**2 = c0 + c1 w."""
        return self._field.rule

    def _option(self) -> str:
        return f", quadratic={self.quadratic}" * (self._field != self._field_for())


class Ext3(ExtensionArray):
    """An array over a cubic extension of `Goldilocks`, with the same operators.

    Args:
        x: integers with a trailing axis [a0, a1, a2] for a0 + a1 w + a2 w**2, or a `Goldilocks`
            array, which is embedded.
        cubic: (c0, c1) for w**3 = c0 + c1 w. By default w**3 = 2.

    Raises:
        ValueError: if `x` lacks that axis, or the cubic has a root and so gives no field.

    Examples:
        >>> Ext3([1, 2, 3]) * Ext3([0, 1, 0])
        Ext3([6, 1, 2])
        >>> Ext3([0, 1, 0], cubic=(1, 1)) ** 3
        Ext3([1, 1, 0], cubic=(1, 1))
    """

    __slots__ = ()

    def __init__(self, x: FieldLike, cubic: Sequence[int] | None = None) -> None:
        self._fill(x, cubic)

    @classmethod
    def _field_for(cls, cubic: Sequence[int] | None = None) -> Field:
        return _checked_extension("cubic", 3, cubic)

    @property
    def cubic(self) -> Rule:
        """(c0, c1), where w**3 = c0 + c1 w."""
        return self._field.rule

    def _option(self) -> str:
        return f", cubic={self.cubic}" * (self._field != self._field_for())


class Ext4(ExtensionArray):
    """An array over the quartic extension of `KoalaBear` or `BabyBear`, where w**4 is 3 or 11.

    Args:
        x: integers with a trailing axis [a0, a1, a2, a3] for a0 + a1 w + a2 w**2 + a3 w**3, or an
            array over the base field, which is embedded.
        base: `KoalaBear` or `BabyBear`. Integers need it.

    Raises:
        ValueError: if `x` lacks that axis, or `base` is neither.

    Examples:
        >>> Ext4([0, 1, 0, 0], KoalaBear) ** 4
        Ext4([3, 0, 0, 0], base=KoalaBear)
        >>> Ext4(BabyBear(5))
        Ext4([5, 0, 0, 0], base=BabyBear)
    """

    __slots__ = ()

    def __init__(self, x: FieldLike, base: type[BaseArray] | None = None) -> None:
        self._fill(x, base or (BASES[x._field.base] if isinstance(x, FieldArray) else None))

    @classmethod
    def _field_for(cls, base: Any = None) -> Field:
        if base not in (KoalaBear, BabyBear):
            found = getattr(base, "__name__", base)
            raise ValueError(f"an Ext4 needs base=KoalaBear or base=BabyBear, not {found}")
        return Field(base._base, 4, RULES[base._base, 4])

    @property
    def base(self) -> type[BaseArray]:
        """`KoalaBear` or `BabyBear`."""
        return BASES[self._field.base]

    def _option(self) -> str:
        return f", base={self._field.base}"


BASES: dict[PrimeField, type[BaseArray]] = {x._base: x for x in (Goldilocks, KoalaBear, BabyBear)}
EXTENSIONS: dict[int, type[ExtensionArray]] = {2: Ext2, 3: Ext3, 4: Ext4}


def wrap_base(canonical: Any, base: PrimeField) -> AnyFieldArray:
    return wrap(BASES[base], (canonical,), Field(base))


def from_planes(planes: Planes, field: Field) -> AnyFieldArray:
    """One plane gives an array over the field's base."""
    if len(planes) == 1:
        return wrap_base(planes[0], field.base)
    return wrap(EXTENSIONS[field.degree], planes, field)


def in_field(x: FieldArray, field: Field) -> AnyFieldArray:
    """An array of that field, or of its base, as one of that field."""
    if field_of(x, field) != field:
        raise ValueError(f"an array over {x._field} does not lie in {field}")
    return from_planes(embedded(x._planes, field.degree), field)


def as_field(name: str, x: FieldLike, base: PrimeField) -> AnyFieldArray:
    """A field array over this base as it is, and integers as base elements."""
    require_x64("jaxalg.stark")
    if not isinstance(x, FieldArray):
        return wrap_base(residues(name, x, base), base)
    field_of(x, Field(base))
    return x


def named_field(name: str, field: FieldName) -> Field:
    """That of a kind of array, or of an array."""
    if isinstance(field, FieldArray):
        return field._field
    if field is Ext4:
        raise TypeError(f"Ext4 has two base fields, so {name} must be an array over the one meant")
    if not (isinstance(field, type) and issubclass(field, FieldArray)):
        raise TypeError(
            f"{name} must be a field, such as Goldilocks or Ext3, or an array over one, "
            f"not {field!r}"
        )
    return field._field_for()


def base_named(field: FieldName, *operands: Any) -> PrimeField:
    """The base of a `field` argument, and of the field arrays among some operands."""
    return base_of(None if field is None else named_field("field", field), *operands)


def prime_field(name: str, field: FieldName) -> PrimeField:
    if (named := named_field(name, field)).degree > 1:
        raise ValueError(f"{name} must be Goldilocks, KoalaBear or BabyBear, not {named}")
    return named.base
