"""The algebra at odd primes, against Adem's relations and against Sage."""

import itertools
import math
import pickle

import jax
import numpy as np
import pytest

from jaxalg import steenrod
from jaxalg.steenrod import A, Element, P, Q, Sq, Subalgebra, parse
from jaxalg.testing import assert_backends_identical
from tests.tiers import exhaustive

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.xdist_group("odd_products")


def dense(rng, degree, prime, *batch):
    coefficients = rng.integers(0, prime, (*batch, steenrod.dimension(degree, prime=prime)))
    return Element.from_coefficients(coefficients, degree, prime=prime)


def basis_element(qs, r, prime):
    return parse(" ".join(f"Q{k}" for k in qs) + f" P{tuple(r)}", prime=prime)


def binomial(n, k):
    return math.comb(n, k) if n >= 0 and k >= 0 else 0


@pytest.mark.parametrize(
    ("p", "most"), [(3, 55), (5, 29), (7, 19), (31, 3), exhaustive(3, 80), exhaustive(31, 127)]
)
def test_adem_relations(p, most, rng):
    for a, b in [(1, 1), (most, most), *rng.integers(1, most + 1, (10, 2)).tolist()]:
        if a > p * b:
            continue
        turns = [(i, (-1) ** (a + i), (p - 1) * (b - i), a - p * i) for i in range(a // p + 1)]

        def terms(form, less, fewer, a=a, b=b, turns=turns):
            return " + ".join(
                f"{sign * binomial(n - less, k - fewer) % p} {form.format(a + b - i, i)}"
                for i, sign, n, k in turns
            )

        if a < p * b:
            assert P(a, prime=p) * P(b, prime=p) == parse(terms("P{} P{}", 1, 0), prime=p)
        first, second = (
            parse(x, prime=p) for x in (terms("b P{} P{}", 0, 0), terms("P{} b P{}", 1, 1))
        )
        assert P(a, prime=p) * Q(0, prime=p) * P(b, prime=p) == first - second


@pytest.mark.parametrize(
    ("p", "degrees"), [(3, (69, 54, 73)), (5, (97, 104, 57)), exhaustive(3, (178, 165, 162))]
)
def test_products_are_associative(p, degrees, rng, backend):
    a, b, c = (dense(rng, n, p) for n in degrees)
    assert (a * b) * c == a * (b * c) != 0


@pytest.mark.parametrize("p", [3, exhaustive(31)])
def test_each_primitive_is_a_commutator(p):
    for k in range(5 if p == 3 else 2):
        power, q = P(p**k, prime=p), Q(k, prime=p)
        assert power * q - q * power == Q(k + 1, prime=p) and not q * q
        assert q * Q(k + 1, prime=p) == -(Q(k + 1, prime=p) * q) != 0


@pytest.mark.parametrize("p", [3, 5, 31])
def test_the_basis_is_every_element_in_order(p):
    xi, q = [2 * p**k - 2 for k in (1, 2, 3)], [2 * p**k - 1 for k in range(4)]
    subsets = [x for n in range(5) for x in itertools.combinations(range(4), n)]
    found = {}
    for r, qs in itertools.product(itertools.product(range(27), range(8), range(3)), subsets):
        found.setdefault(np.dot(r, xi) + sum(q[k] for k in qs), []).append((r[::-1], qs))
    for degree in range(0, 26 * xi[0], p - 2):
        expected = [
            (qs, tuple(np.trim_zeros(r[::-1], "b"))) for r, qs in sorted(found.get(degree, []))
        ]
        assert steenrod.basis(degree, prime=p) == expected
        assert [steenrod.index(x, prime=p) for x in expected] == list(range(len(expected)))


@pytest.mark.parametrize("p", [2, 3, 31])
def test_linear_combinations(p, rng):
    degree = 18 * p - 17
    x, y = rng.integers(-99, 99, (2, 3, steenrod.dimension(degree, prime=p)))
    a, b = (Element.from_coefficients(z, degree, prime=p) for z in (x, y))
    for found, expected in (a + b, x + y), (a - 29 * b, x - 29 * y), (0 - a * np.int8(5), -5 * x):
        assert np.array_equal(found.coefficients, expected % p)
    assert (P(prime=p) * 7 == np.arange(9)).tolist() == [k % p == 7 % p for k in range(9)]
    assert (P(prime=p) * 7) ** 10**9 == pow(7, 10**9, p)


def test_text_and_pickles_give_it_back(rng):
    a = dense(rng, 110, 3)
    assert parse(str(a), prime=3) == a == pickle.loads(pickle.dumps(a))
    assert repr(Q(2, prime=3) * Q(0, prime=3) * P(1, 2, prime=3)) == "2 Q_0 Q_2 P(1, 2)"
    for text in "-q_1", "β*P^1 - p(1) Q(0)", "2 Q{1}", "Q1 + 0 Q1 - 2 Q1":
        assert parse(text, prime=3) == 2 * Q(1, prime=3)
    assert parse("P^1_2", prime=5) == P(0, 5, prime=5) and parse("0", 2, prime=3).terms() == {}


@pytest.mark.parametrize(("p", "n"), [(3, 0), (3, 1), (3, 2), (5, 1)])
def test_a_subalgebra_has_its_size_and_is_closed(p, n, rng):
    algebra = A(n, prime=p)
    basis = [x for d in range(algebra.top_degree + 9) for x in algebra.basis(d)]
    assert (
        len(basis) == 2 ** (n + 1) * p ** (n * (n + 1) // 2)
        and repr(algebra) == f"A({n}, prime={p})"
    )
    assert algebra.generators() == [((0,), ()), *(((), (p**k,)) for k in range(n))]
    for i, j in rng.integers(0, len(basis), (9, 2)):
        assert basis_element(*basis[i], p) * basis_element(*basis[j], p) in algebra
    assert P(p**n, prime=p) not in algebra and algebra <= A(n + 1, prime=p) <= A(prime=p)
    assert eval(repr(exterior := Subalgebra([], prime=p, qs=[0, 2]))) == exterior != algebra


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P(1, prime=3) * P(1, prime=5), "one prime, not 3 and 5"),
        (lambda: P(1, prime=3) + Sq(4), "one prime"),
        (lambda: P(prime=3) == Sq(), "one prime"),
        (lambda: steenrod.products([(Sq(1), Sq(1)), (P(prime=3), P(prime=3))]), "one prime"),
        (lambda: Sq(1) in A(prime=3), "one prime"),
        (lambda: A(1) <= A(prime=3), "one prime"),
        (lambda: P(1, prime=9), "a prime from 2 to 31"),
        (lambda: P(256, prime=3), "from 0 to 1023"),
        (lambda: P(0, 0, 0, 0, 0, 1, prime=3), "from 0 to 1023"),
        (lambda: Q(3, prime=31), "over 15359"),
        (lambda: steenrod.index(((1, 0), ()), prime=3), "must ascend"),
        (lambda: parse("Sq1", prime=3), "for the prime 2"),
        (lambda: parse("P1 -", prime=3), "found nothing"),
        (lambda: Subalgebra([1], prime=3, qs=[0]), "also has Q_1"),
        (lambda: steenrod.antipode(P(1, prime=3)), "antipode is for the prime 2"),
        (lambda: steenrod.coproduct(P(1, prime=3), 0), "coproduct is for the prime 2"),
        (lambda: steenrod.to_admissible(P(1, prime=3)), "to_admissible is for the prime 2"),
        (lambda: steenrod.left_matrix(P(1, prime=3), 0), "for the prime 2"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.exhaustive
def test_batches_and_mixed_degrees(rng, backend):
    a, b = dense(rng, 37, 3, 2, 1), dense(rng, 22, 3, 3)
    empty = Element.from_coefficients(np.zeros(0, int), 2, prime=3)
    whole, square, zero = jax.jit(steenrod.products)([(a, b), (b[0], b[0]), (empty, b)])
    assert all(whole[i, j] == a[i, 0] * b[j] for i, j in np.ndindex(2, 3))
    assert square == b[0] ** 2 and (zero == 0).all()


def test_reference_products(reference, backend):
    every = reference("steenrod/odd/milnor_products_odd.json")
    for p in {case["p"] for case in every}:
        cases = [case for case in every if case["p"] == p]
        pairs = [[basis_element(*case[x], p) for x in "ab"] for case in cases]
        for case, product in zip(cases, steenrod.products(pairs), strict=True):
            assert product.terms() == {(tuple(qs), tuple(r)): c for c, qs, r in case["product"]}


@pytest.mark.gpu
@pytest.mark.parametrize(("p", "left", "right", "batch"), [(3, 401, 290, 2), (7, 97, 181, 5000)])
def test_large_products_agree_with_the_cpu(p, left, right, batch, rng):
    assert_backends_identical(steenrod.multiply, *(dense(rng, n, p, batch) for n in (left, right)))
