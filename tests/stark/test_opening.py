"""Barycentric evaluation, the DEEP quotient and the FRI fold."""

import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Ext3, Goldilocks, barycentric
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.oracles import P
from tests.samples import words64
from tests.stark.checks import OTHER_ROOT, awkward, random_integers, values
from tests.tiers import on, smoke

BACKENDS = "portable", "serial", "gpu"

pytestmark = pytest.mark.exhaustive


def evaluations(coefficients, n, offset):
    return [[oracles.horner(c, [x, 0, 0]) for x in oracles.coset(n, offset)] for c in coefficients]


@pytest.mark.parametrize(
    ("n", "stride", "offset", "columns", "base_columns", "base_point"),
    [
        (1, 4, 3, 1, True, False),
        (2, 1, -1, 2, True, True),
        on("portable gpu", 16, 2, 7, 5, False, False),
        (8, 1, 1, 3, False, True),
        smoke(256, 1, 3, 1, True, False),
    ],
)
def test_barycentric_equals_horner(
    n, stride, offset, columns, base_columns, base_point, rng, backend
):
    coefficients, z = np.array(random_integers(rng, columns, n, 3), object), random_integers(rng, 3)
    if base_columns:
        coefficients[..., 1:] = 0
    if base_point:
        z[1:] = 0, 0
    evals = np.array(evaluations(coefficients, n * stride, offset), object)
    evals = Goldilocks(evals[..., 0]) if base_columns else Ext3(evals)
    opened = barycentric(evals, z[0] if base_point else Ext3(z), offset, stride)
    assert isinstance(opened, Goldilocks) == (base_columns and base_point)
    assert values(Ext3(opened)) == [oracles.horner(c, z) for c in coefficients]


def test_barycentric_over_many_chunks(rng, backend):
    """(x + s)**(n - 1) has no zero coefficient, and is known anywhere."""
    n, shifts, z = 2**15, random_integers(rng, 9, 1), random_integers(rng, 3)
    evals = (Goldilocks(np.array(oracles.coset(n, 3), np.uint64)) + shifts) ** (n - 1)
    expected = [oracles.cubic_power([z[0] + s, *z[1:]], n - 1) for (s,) in shifts]
    assert values(barycentric(evals, Ext3(z))) == expected


@pytest.mark.plain
def test_barycentric_on_the_coset_and_at_zero(rng, backend):
    (coefficients,) = random_integers(rng, 1, 8)
    (evals,) = evaluations([[[c, 0, 0] for c in coefficients]], 8, 3)
    evals = [value[0] for value in evals]
    points = Goldilocks([*oracles.coset(8, 3), 0])
    opened = barycentric(Goldilocks(evals), points)
    assert values(opened) == [*evals, coefficients[0]]


def test_barycentric_of_no_columns(backend):
    assert barycentric(Goldilocks(np.zeros((0, 4), int)), Ext3([1, 2, 3])).to_numpy().shape == (
        0,
        3,
    )


def test_weights_serve_many_tables_at_many_points(rng, backend):
    points = [*random_integers(rng, 5), oracles.coset(8, 7, OTHER_ROOT)[3]]
    weights = stark.barycentric_weights(
        8, np.array(points, np.uint64).reshape(2, 3), 7, root=OTHER_ROOT
    )
    for stride in 1, 4:
        coefficients, xs = random_integers(rng, 5, 8), oracles.coset(8 * stride, 7, OTHER_ROOT)
        evals = [oracles.evaluate(c, xs) for c in coefficients]
        opened = weights.evaluate(Goldilocks(evals), stride)
        assert opened.shape == (5, 2, 3)
        assert values(opened.reshape(5, 6)) == [oracles.evaluate(c, points) for c in coefficients]
    terms = (x * y * pow(points[0] - x, -1, P) for x, y in zip(xs[::4], evals[0][::4], strict=True))
    assert values(weights.unscaled_sum(Goldilocks(evals), 4)[0, 0, 0]) == sum(terms) % P


def test_sums_that_carry_twice(backend):
    most = Goldilocks(np.full(2**13, P - 1, np.uint64))
    assert values(stark.BarycentricWeights(most, Goldilocks(1)).evaluate(most)) == 2**13


@pytest.mark.plain
@pytest.mark.parametrize("bit_reversed", [False, True])
def test_deep_quotient_in_the_base_field(bit_reversed, rng, backend):
    """Seven points are more than a thread sums at once. The last lies on the coset."""
    xs = oracles.coset(8, 5, OTHER_ROOT)
    xs, zs = oracles.bit_reversed(xs) if bit_reversed else xs, [*random_integers(rng, 6), xs[1]]
    f, v, c = (awkward(rng, 3, n).astype(object) for n in (8, 7, 7))
    quotient = stark.deep_quotient(
        Goldilocks(f), zs, v, c, 5, bit_reversed=bit_reversed, root=OTHER_ROOT
    )
    inverses = np.array([[pow(x - z, P - 2, P) for z in zs] for x in xs], object)
    terms = c[:, None] * (f[..., None] - v[:, None]) * inverses
    assert values(quotient) == (terms.sum(axis=(0, 2)) % P).tolist()


def test_deep_quotient_in_another_extension(rng, backend):
    f, z, v, c = (random_integers(rng, *shape, 3) for shape in ((2, 4), (), (2,), (2,)))
    quotient = stark.deep_quotient(*(Ext3(x, cubic=(1, 1)) for x in (f, z, v, c)))
    for i, (x, q) in enumerate(zip(oracles.coset(4, 3), values(quotient), strict=True)):
        gaps = np.array(f, object)[:, i] - np.array(v, object)
        terms = np.array(
            [oracles.cubic_product(*pair, (1, 1)) for pair in zip(c, gaps, strict=True)], object
        )
        expected = (terms.sum(axis=0) % P).tolist()
        assert oracles.cubic_product(q, [x - z[0], -z[1], -z[2]], (1, 1)) == expected


def test_deep_quotient_of_no_columns(backend):
    nothing = Goldilocks(np.zeros((0, 4), int))
    assert values(stark.deep_quotient(nothing, 1, nothing[:, 0], nothing[:, 0])) == [0] * 4


@pytest.mark.parametrize(("n", "bit_reversed"), [(2, False), (32, False), (16, True)])
def test_fold_mixes_even_and_odd_coefficients(n, bit_reversed, rng):
    order = oracles.bit_reversed if bit_reversed else list
    coefficients, zetas = np.array(random_integers(rng, 2, n), object), random_integers(rng, 2)
    layer = [order(oracles.evaluate(c, oracles.coset(n, 7, OTHER_ROOT))) for c in coefficients]
    folded = stark.fri_fold(Goldilocks(layer), zetas, 7, bit_reversed=bit_reversed, root=OTHER_ROOT)
    assert values(folded) == [
        order(
            oracles.evaluate(2 * (c[::2] + zeta * c[1::2]), oracles.coset(n // 2, 49, OTHER_ROOT))
        )
        for c, zeta in zip(coefficients, zetas, strict=True)
    ]


@pytest.mark.gpu
def test_large_openings_agree_with_the_cpu(rng):
    evals, z = Ext3(words64(rng, 7, 2**18, 3)), Ext3(words64(rng, 2, 3))
    assert_backends_identical(lambda evals, z: barycentric(evals, z, stride=2), evals, z)
    assert_backends_identical(Ext3.inverse, evals)
    c = Ext3(words64(rng, 7, 2, 3))
    assert_backends_identical(lambda *a: stark.fri_fold(stark.deep_quotient(*a), 5), evals, z, c, c)


def test_barycentric_takes_bit_reversed_values(rng):
    table, z = stark.lde(Goldilocks(awkward(rng, 2, 8)), 2), Goldilocks([5, 3])  # 3 is on the coset
    found = stark.barycentric(stark.bit_reverse(table), z, stride=2, bit_reversed=True)
    assert values(found) == values(stark.barycentric(table, z, stride=2))
