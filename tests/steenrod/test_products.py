import itertools
import math

import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg import gf2, steenrod
from jaxalg.steenrod import Sq
from jaxalg.steenrod._core import matrices, milnor
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.samples import element
from tests.tiers import on, smoke

BACKENDS = "portable", "serial", "gpu"


def batch_of(degree, members):
    """A batch of elements, each given as a list of terms. It is built on the host, in one go."""
    index = {r: i for i, r in enumerate(steenrod.basis(degree))}
    entries = np.zeros((len(members), len(index)), bool)
    for row, terms in zip(entries, members, strict=True):
        row[[index[tuple(r)] for r in terms]] = True
    return steenrod.Element(gf2.pack(entries).words, degree)


@pytest.mark.parametrize("degree", [*range(18), 63, 130])
def test_basis_and_its_order(degree):
    assert steenrod.basis(degree) == oracles.milnor_basis(degree)


@pytest.mark.parametrize("r", [(), (0, 0), (5, 0, 2), (511,), (1, 170), (0,) * 8 + (1,), (9,) * 4])
def test_sq_has_one_term(r):
    assert Sq(*r).degree == oracles.degree(r)
    assert Sq(*r).terms() == [tuple(np.trim_zeros(r, "b"))]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "degrees", [(0, 0), (0, 9), (9, 0), (1, 40), (40, 1), (31, 32), smoke((45, 18))]
)
def test_dense_products(degrees, rng, backend):
    a, b = (element(rng, d, 3) for d in degrees)
    for x, y, product in zip(a, b, a * b, strict=True):
        assert product.terms() == oracles.milnor_product(x.terms(), y.terms(), sum(degrees))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("left", "right"), [(300, 211), on("gpu", 480, 31), on("portable gpu", 20, 491)]
)
def test_products_in_the_highest_degree(left, right, rng, backend):
    def few_terms(degree):
        basis = [r for r in steenrod.basis(degree) if sum(r) < 20]
        return [(degree,), *(basis[i] for i in rng.permutation(len(basis))[:6])]

    a, b = few_terms(left), few_terms(right)
    expected = set()
    for r, s in itertools.product(a, b):
        expected ^= oracles.milnor_formula(r, s)
    assert expected
    assert set((batch_of(left, [a]) * batch_of(right, [b]))[0].terms()) == expected


@pytest.mark.exhaustive
def test_squares_that_span_several_words(backend):
    """Sq(r) Sq(s) has Sq(r + s - 3x, x) with the coefficient C(r + s - 3x, r - 2x)."""
    r, s = 340, 171
    terms = [(r + s - 3 * x, x) for x in range(171) if math.comb(r + s - 3 * x, r - 2 * x) % 2]
    assert (Sq(r) * Sq(s)).terms() == [t if t[1] else t[:1] for t in terms]


@pytest.mark.exhaustive
@pytest.mark.backends("portable")
def test_associativity(rng, backend):
    a, b, c = (element(rng, d, 2) for d in (45, 38, 40))
    assert ((a * b) * c).bits.any()
    assert ((a * b) * c == a * (b * c)).all()


@pytest.mark.exhaustive
def test_products_of_mixed_degrees_and_batches(rng, backend):
    pairs = [
        (element(rng, 20, 2, 1), element(rng, 7, 3)),
        (Sq(), Sq(3)),
        (element(rng, 5, 0), Sq(2)),
    ]
    grid, single, empty = steenrod.products(pairs)
    a, b = pairs[0]
    for i, j in np.ndindex(2, 3):
        assert grid[i, j].terms() == oracles.milnor_product(a[i, 0].terms(), b[j].terms(), 27)
    assert single == Sq(3)
    assert (empty.shape, empty.degree) == ((0,), 7)
    assert steenrod.products([]) == []


def test_stray_padding_bits_are_ignored(backend):
    stray = steenrod.Element(jnp.full(1, 2**32 - 1, jnp.uint32), 3)
    assert stray * Sq(2) == (Sq(3) + Sq(0, 1)) * Sq(2)


def test_matrix_counts_fit_32_bits():
    """A bound on `count_matrices` over every left term, by the most that each degree allows."""
    partitions = matrices.tables(512).binary[-1].astype(object)
    most = partitions[np.arange(512) // 4]
    for part in (2**k - 1 for k in range(2, 10)):
        most = [
            max(most[d - e * part] * partitions[e] for e in range(d // part + 1))
            for d in range(512)
        ]
    assert max(most) < 2**31 - 32 * milnor.MOST_WARPS


def test_powers():
    assert Sq(2) ** 3 == Sq(2) * Sq(2) * Sq(2) != 0 and Sq(2) ** 4 == 0 and Sq(2) ** 0 == 1
    with pytest.raises(ValueError, match="degree of the power"):
        Sq(2) ** 10**9


def test_sums_equality_and_repr():
    assert repr(Sq(3) + Sq(0, 1)) == "Sq(3) + Sq(0, 1)"
    assert repr(Sq(3) + Sq(3)) == "0"
    assert Sq(3) != Sq(0, 1)
    assert Sq(3) != Sq(4)
    assert repr(batch_of(60, [steenrod.basis(60)])[0]).endswith(
        f"({len(steenrod.basis(60))} terms)"
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Sq(-1), ValueError, "at least 0"),
        (lambda: Sq(1.0), TypeError, "must be an integer"),
        (lambda: Sq(512), ValueError, "from 0 to 511"),
        (lambda: steenrod.basis(10**9), ValueError, "from 0 to 511"),
        (lambda: Sq(256) * Sq(256), ValueError, "at most 511"),
        (lambda: Sq(1) + Sq(2), ValueError, "one degree"),
        (lambda: Sq(1) * 1.5, TypeError, "steenrod.Sq"),
        (lambda: Sq(1)[None].terms(), ValueError, "index it first"),
        (lambda: list(Sq(1)), TypeError, "terms"),
        (
            lambda: steenrod.Element(jnp.zeros(2, "uint32"), 3) * Sq(1),
            ValueError,
            r"uint32\[..., 1",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_reference_basis_order(reference):
    for degree, basis in reference("steenrod/milnor_basis_order.json").items():
        assert steenrod.basis(int(degree)) == list(map(tuple, basis))


@pytest.mark.backends("portable")
def test_reference_products(reference, backend):
    cases = reference("steenrod/milnor_products.json")
    for low, high in ((0, 128), (128, 512)):
        chosen = [c for c in cases if low <= oracles.degree(c["r"]) + oracles.degree(c["s"]) < high]
        pairs = [(Sq(*c["r"]), Sq(*c["s"])) for c in chosen]
        for case, product in zip(chosen, steenrod.products(pairs), strict=True):
            assert product.terms() == list(map(tuple, case["product"]))


@pytest.mark.gpu
@pytest.mark.parametrize(("left", "right", "batch"), [(130, 70, 1), (70, 130, 3), (30, 30, 70000)])
def test_large_products_agree_with_the_cpu(left, right, batch, rng):
    a, b = element(rng, left, batch), element(rng, right, batch)
    assert_backends_identical(steenrod.multiply, a, b)
