"""The fold of FRI, which halves a polynomial's degree and its domain."""

from jaxalg._backend import jit
from jaxalg._checks import static_int
from jaxalg.stark._field import FieldArray, as_field, wrap_base
from jaxalg.stark._poly.domain import Coset, coset_of, power_of_two
from jaxalg.stark._types import AnyFieldArray, FieldLike


def fri_fold(
    layer: FieldArray,
    zeta: FieldLike,
    offset: FieldLike = 3,
    *,
    arity: int = 2,
    bit_reversed: bool = False,
    root: int | None = None,
) -> AnyFieldArray:
    """The next layer: (a + b) + zeta (a - b) / x at x**2, where a = f(x) and b = f(-x).

    Nothing is halved, so f(x) = e(x**2) + x o(x**2) gives 2 (e + zeta o).

    Args:
        layer: shape (..., n), where n is a power of two, at least 2.
        zeta: the challenge, whose shape broadcasts against (...).
        offset: of the coset of `layer`. That of the result is its power by `arity`.
        arity: a power of two. Each further fold takes the square of the last one's challenge.
        bit_reversed: whether `layer` and the result are in that order.
        root: in place of the field's own root of unity, of which omega is a power.

    Returns:
        Shape (..., n / arity).

    Raises:
        ValueError: if n is under `arity`, or as `domain` does.

    Examples:
        >>> from jaxalg.stark import domain
        >>> fri_fold(1 + 5 * domain(4), 10)
        Goldilocks([102, 102])

    References:
        E. Ben-Sasson, I. Bentov, Y. Horesh and M. Riabzev, Fast Reed-Solomon interactive oracle
        proofs of proximity, ICALP 2018.
    """
    points, factor = coset_of("layer", layer, offset, root)
    if (n := points.size) == 1:
        raise ValueError("a layer of one value cannot be folded")
    arity = power_of_two("arity", static_int("arity", arity, 2, n))
    zeta = as_field("zeta", zeta, points.base)
    zeta = zeta if factor is None else zeta / factor
    inverses = points.power(-1, n // 2)
    layer = _fold(layer, zeta, inverses, bool(bit_reversed))
    while layer.shape[-1] * arity > n:
        zeta, inverses = zeta * zeta, inverses.power(2, inverses.size // 2)
        layer = _fold(layer, zeta, inverses, bool(bit_reversed))
    return layer


@jit("inverses", "bit_reversed")
def _fold(layer: FieldArray, zeta: FieldArray, inverses: Coset, bit_reversed: bool) -> FieldArray:
    if bit_reversed:
        a, b = layer[..., ::2], layer[..., 1::2]
    else:
        a, b = layer[..., : inverses.size], layer[..., inverses.size :]
    return (
        a + b + (a - b) * wrap_base(inverses.points(bit_reversed), inverses.base) * zeta[..., None]
    )
