import itertools
import math

import jax
import numpy as np
import pytest

from jaxalg import gf2, steenrod
from jaxalg.steenrod import A, Sq, Subalgebra
from tests import oracles
from tests.samples import element
from tests.steenrod.test_products import batch_of
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"


def whole_basis(degree):
    return batch_of(degree, [[r] for r in steenrod.basis(degree)])


def test_dimension_and_index():
    assert [steenrod.dimension(d) for d in (0, 100, 200, 300)] == [1, 1189, 15499, 87977]
    assert [steenrod.index(r) for r in oracles.milnor_basis(100)] == list(range(1189))
    assert steenrod.index((0,) * 8 + (1, 0)) == steenrod.dimension(511) - 1


def test_multiplication_matrices(rng, backend):
    a, basis = element(rng, 9), steenrod.basis(12)
    left, right = (gf2.unpack(f(a, 12)) for f in (steenrod.left_matrix, steenrod.right_matrix))
    for r, *rows in zip(basis, left, right, strict=True):
        found = [list(itertools.compress(steenrod.basis(21), row)) for row in rows]
        assert found[0] == oracles.milnor_product(a.terms(), [r], 21)
        assert found[1] == oracles.milnor_product([r], a.terms(), 21)


@pytest.mark.exhaustive
def test_a_matrix_of_several_batches_of_rows(backend):
    matrix = steenrod.left_matrix(Sq(1), 100)
    assert (matrix.words == (Sq(1) * whole_basis(100)).bits).all()


@pytest.mark.exhaustive
@not_on_gpu
def test_antipode_reverses_products(rng, backend):
    a, b = element(rng, 63, 4), element(rng, 66, 4)
    assert (steenrod.antipode(a * b) == steenrod.antipode(b) * steenrod.antipode(a)).all()
    assert (steenrod.antipode(steenrod.antipode(a)) == a).all()


@pytest.mark.parametrize("n", [0, 1, 255])
@not_on_gpu
def test_the_conjugate_of_a_square_is_the_whole_basis(n, backend):
    assert steenrod.antipode(Sq(n)).terms() == steenrod.basis(n)


@pytest.mark.parametrize("left", [0, 15, 40])
@not_on_gpu
def test_coproduct(left, rng, backend):
    a = element(rng, 40)
    terms = set(map(oracles.as_integer, a.terms()))
    lefts, rights = steenrod.basis(left), steenrod.basis(40 - left)
    sums = [[oracles.as_integer(r) + oracles.as_integer(s) in terms for s in rights] for r in lefts]
    assert np.array_equal(gf2.unpack(steenrod.coproduct(a, left)), sums)
    listed = [x for x in steenrod.coproduct_terms(a) if oracles.degree(x[0]) == left]
    assert sorted(listed) == sorted((lefts[i], rights[j]) for i, j in np.argwhere(sums))


def test_adem_relations():
    for a, b in [(1, 1), (3, 2), (7, 11), (20, 13)]:
        terms = [c for c in range(a // 2 + 1) if math.comb(b - c - 1, a - 2 * c) % 2]
        expected = [(a + b - c, c) if c else (a + b,) for c in terms]
        assert steenrod.to_admissible(steenrod.from_admissible([(a, b)])) == expected


@pytest.mark.exhaustive
def test_admissible_form_of_a_primitive():
    words = steenrod.to_admissible(Sq(0, 0, 0, 0, 0, 0, 1))
    assert words == sorted(set(words), key=steenrod.admissible_basis(127).index)
    assert steenrod.from_admissible(words) == Sq(0, 0, 0, 0, 0, 0, 1)
    tallest = [(128, 64, 32, 16, 8, 4, 2, 1)]
    assert steenrod.to_admissible(steenrod.from_admissible(tallest)) == tallest


@pytest.mark.exhaustive
def test_admissible_round_trip(rng):
    words = steenrod.admissible_basis(50)
    assert len(set(words)) == steenrod.dimension(50) > 64
    assert all(
        sum(w) == 50 and all(i >= 2 * j > 0 for i, j in itertools.pairwise(w)) for w in words
    )
    chosen = [word for word in words if rng.random() < 0.5]
    assert steenrod.to_admissible(steenrod.from_admissible(chosen)) == chosen
    assert steenrod.from_admissible([], degree=5) == Sq(5) + Sq(5)
    assert steenrod.to_admissible(Sq(500)) == [(500,)]


@pytest.mark.parametrize(
    "algebra",
    [
        A(0),
        A(2),
        A(),
        Subalgebra([]),
        Subalgebra([1, 1, 1]),
        Subalgebra([0, 2, 1]),
        Subalgebra([0], False),
    ],
    ids=repr,
)
def test_generators_are_the_indecomposables(algebra):
    for n in range(1, 16):
        inside = [r for r in oracles.milnor_basis(n) if Sq(*r) in algebra]
        assert algebra.basis(n) == inside
        assert algebra.dimension(n) == len(inside)
        pairs = [
            (r, s) for i in range(1, n) for r in algebra.basis(i) for s in algebra.basis(n - i)
        ]
        products = list(itertools.starmap(oracles.milnor_formula, pairs))
        assert set().union(*products) <= set(inside)
        generators = [{g} for g in algebra.generators() if oracles.degree(g) == n]

        def rank(sums, inside=inside):
            rows = np.array([[r in x for r in inside] for x in sums], np.uint8)
            return len(oracles.echelon_form(rows.reshape(len(sums), len(inside)))[1])

        assert rank(products) + len(generators) == rank(products + generators) == len(inside)


def test_subalgebras_compare():
    assert [sum(map(A(n).dimension, range(80))) for n in range(4)] == [2, 8, 64, 1024]
    assert A(1) == Subalgebra((2, 1, 0)) != A(2)
    assert A(1) <= A(2) <= A() and not A(2) <= A(1)
    assert (A(3).top_degree, A().top_degree) == (72, None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sq(0, 1)", [(0, 1)]),
        (" sq( 0 ,1, 0 ) ", [(0, 1)]),
        ("Sq2 Sq1 + Sq1*Sq2", [(0, 1)]),
        ("Sq^2Sq^{1}\r\n+ SQ 3", [(0, 1)]),
        ("P(3) + 2 P3 + 3 * Q_1 + 0", [(3,), (0, 1)]),
        ("P^1_2", [(0, 2)]),
        ("b Q2", [(1, 0, 1)]),
        ("1", [()]),
        ("Sq()", [()]),
        ("0", []),
    ],
)
def test_parse(text, expected):
    assert steenrod.parse(text).terms() == expected


def test_text_is_read_while_a_function_is_traced():
    assert jax.jit(lambda a: steenrod.parse("Sq1 Sq2") * a)(Sq(3)) == Sq(3) * Sq(3)


def test_printing(rng):
    a = element(rng, 60)
    assert steenrod.parse(str(a)) == a
    assert steenrod.parse("0", degree=7).degree == 7
    assert (Sq(3) + Sq(0, 1))._repr_latex_() == r"$\mathrm{Sq}(3) + \mathrm{Sq}(0, 1)$"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: steenrod.parse("Sq2 + Sq3"), ValueError, r"one degree, not \[2, 3\]"),
        (lambda: steenrod.parse("Sq2 +"), ValueError, "found nothing"),
        (lambda: steenrod.parse("Sq2 *"), ValueError, "found nothing"),
        (lambda: steenrod.parse("Sq(1 2)"), ValueError, r"found 'Sq\(1 2\)'"),
        (lambda: steenrod.parse("Sq2^2"), ValueError, r"found '\^2'"),
        (lambda: steenrod.parse("Q_999999999"), ValueError, "over 511"),
        (lambda: steenrod.parse("Sq256 Sq256"), ValueError, "0 to 511"),
        (lambda: steenrod.parse("Sq2", degree=3), ValueError, "one degree"),
        (lambda: steenrod.from_admissible((2, 1)), TypeError, "list of words"),
        (lambda: steenrod.to_admissible(Sq(1)[None]), ValueError, "index it first"),
        (lambda: steenrod.coproduct(Sq(2), 3), ValueError, "from 0 to 2"),
        (lambda: steenrod.left_matrix(Sq(2), 510), ValueError, "from 0 to 509"),
        (lambda: steenrod.index((10**9,)), ValueError, "0 to 511"),
        (lambda: Subalgebra([2]), ValueError, "entry 2 must be at least 1"),
        (lambda: Subalgebra(2), TypeError, "such as"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@not_on_gpu
def test_reference_hopf_structure(reference, backend):
    cases = reference("steenrod/milnor_hopf.json")
    for case in cases["antipode"]:
        assert steenrod.antipode(Sq(*case["r"])).terms() == list(map(tuple, case["chi"]))
    for case in cases["admissible_to_milnor"]:
        assert steenrod.from_admissible([case["word"]]).terms() == list(map(tuple, case["milnor"]))
    for case in cases["coproduct"]:
        expected = sorted((tuple(r), tuple(s)) for r, s in case["terms"])
        assert sorted(steenrod.coproduct_terms(Sq(*case["r"]))) == expected
