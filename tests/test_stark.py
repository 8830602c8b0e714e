import itertools
import operator

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxalg.stark import Ext3, Goldilocks, barycentric
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.oracles import P
from tests.samples import words64

BACKENDS = "portable", "serial", "gpu"
EDGES = sorted({(2**k + e) % P for k in (0, 31, 32, 33, 63, 64, 96) for e in (-2, -1, 0, 1)})


def values(x):
    return x.to_numpy().tolist()


def exact(tree):
    """The reference data spells large integers as strings."""
    return jax.tree.map(int, tree)


def random_integers(rng, *shape):
    return rng.integers(0, P, shape, np.uint64).tolist()


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul])
def test_base_arithmetic_at_every_carry(op, rng, backend):
    xs = EDGES + random_integers(rng, 20)
    table = op(Goldilocks(xs)[:, None], Goldilocks(xs))
    assert values(table) == [[op(x, y) % P for y in xs] for x in xs]


@given(st.lists(st.integers(-(2**130), 2**130), min_size=2, max_size=2))
def test_any_integer_is_reduced(xs):
    assert values(Goldilocks(xs)) == [x % P for x in xs]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("convert", [np.array, jnp.array])
def test_every_integer_type_is_reduced(dtype, convert):
    xs = [int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)]
    assert values(Goldilocks(convert(xs, dtype))) == [x % P for x in xs]


def test_extension_products(rng, backend):
    xs = [*itertools.product([0, 1, P - 1], repeat=3), *random_integers(rng, 9, 3)]
    table = Ext3(xs)[:, None] * Ext3(xs)
    assert values(table) == [[oracles.cubic_product(x, y) for y in xs] for x in xs]


@pytest.mark.parametrize("count", [0, 1, 47])
def test_inverses_with_zeros_among_them(count, rng, backend):
    xs = (EDGES + random_integers(rng, 47))[::-1][-count:][:count]
    assert values(Goldilocks(xs).inverse()) == [pow(x, P - 2, P) for x in xs]
    ys = [[x, x * x % P, 5 * x % P] for x in xs]
    inverses = Ext3(np.array(ys, np.uint64).reshape(-1, 3)).inverse()
    assert values(inverses) == [oracles.cubic_power(y, P**3 - 2) for y in ys]


@pytest.mark.parametrize("exponent", [0, 1, 64, 2**70 + 5, P - 1, -3])
def test_powers(exponent, rng, backend):
    xs, y = [0, 1, *random_integers(rng, 3)], random_integers(rng, 3)
    assert values(Goldilocks(xs) ** exponent) == [
        pow(x, exponent, P) if x else int(exponent == 0) for x in xs
    ]
    assert values(Ext3(y) ** exponent) == oracles.cubic_power(y, exponent % (P**3 - 1))


def test_mixed_operands():
    x, w = Goldilocks(5), Ext3([1, 2, 3])
    assert values(w + x) == values(5 + w) == [6, 2, 3]
    assert values(x - w) == [4, P - 2, P - 3]
    assert values(np.array([1, 2]) * w) == [[1, 2, 3], [2, 4, 6]]
    assert values(jnp.array([1, 2]) * x) == [5, 10]
    assert values(-x) == P - 5
    assert values(10 / x) == 2
    assert w / w == 1
    assert w != x
    assert Ext3(x) == x
    assert [values(row) for row in Goldilocks([[1], [2]])] == [[1], [2]]


def evaluations(coefficients, n, offset):
    return [[oracles.horner(c, [x, 0, 0]) for x in oracles.coset(n, offset)] for c in coefficients]


@pytest.mark.parametrize(
    ("n", "stride", "offset", "columns", "base_columns", "base_point"),
    [
        (1, 4, 3, 1, True, False),
        (2, 1, -1, 2, True, True),
        (16, 2, 7, 5, False, False),
        (8, 1, 1, 3, False, True),
        (256, 1, 3, 1, True, False),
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


def test_barycentric_on_the_coset_and_at_zero(rng, backend):
    (coefficients,) = random_integers(rng, 1, 8)
    (evals,) = evaluations([[[c, 0, 0] for c in coefficients]], 8, 3)
    evals = [value[0] for value in evals]
    points = Goldilocks([*oracles.coset(8, 3), 0])
    opened = jax.vmap(barycentric, (None, 0))(Goldilocks(evals), points)
    assert values(opened) == [*evals, coefficients[0]]


def test_barycentric_of_no_columns(backend):
    assert barycentric(Goldilocks(np.zeros((0, 4), int)), Ext3([1, 2, 3])).to_numpy().shape == (
        0,
        3,
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Goldilocks(1.0), TypeError, "must hold integers"),
        (lambda: Goldilocks(Ext3([1, 2, 3])), TypeError, "not in the base field"),
        (lambda: Ext3([1, 2]), ValueError, "trailing axis of 3"),
        (lambda: Goldilocks([1, 2]) + Goldilocks([1, 2, 3]), ValueError, "do not broadcast"),
        (lambda: jax.jit(operator.pow)(Goldilocks(2), 3), TypeError, "known at trace time"),
        (lambda: barycentric([1, 2], 0), TypeError, "wrap it"),
        (lambda: barycentric(Goldilocks(1), 0), ValueError, "an axis of values"),
        (lambda: barycentric(Goldilocks([]), 0), ValueError, "power of two"),
        (lambda: barycentric(Goldilocks([1, 2, 3]), 0), ValueError, "power of two"),
        (lambda: barycentric(Goldilocks([1, 2]), 0, stride=4), ValueError, "stride = 4"),
        (lambda: barycentric(Goldilocks([1, 2]), 0, offset=P), ValueError, "must not be zero"),
        (lambda: barycentric(Goldilocks([1, 2]), [1, 2, 3]), ValueError, r"Ext3\(\[a0"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.fixture
def answers(reference):
    return reference("stark/known_answers.json")


def test_reference_arithmetic(answers, backend):
    a, b, total, difference, product = map(
        Goldilocks, zip(*exact(answers["field"]["rows"]), strict=True)
    )
    assert ((a + b == total) & (a - b == difference) & (a * b == product)).all()
    a, b, product = map(Ext3, zip(*exact(answers["ext3"]["products"]), strict=True))
    assert (a * b == product).all()
    for field, section in ((Goldilocks, "field"), (Ext3, "ext3")):
        x, inverse = zip(*exact(answers[section]["inverses"]), strict=True)
        assert values(field(x).inverse()) == list(inverse)
    zeros, carry = answers["issues"]["batch_inverse_zero"], answers["issues"]["double_carry"]
    assert values(Goldilocks(exact(zeros["input"])).inverse()) == exact(
        zeros["out_if_zero_maps_to_zero"]
    )
    a = Goldilocks(int(carry["a"]))
    assert [values(a + a), values(-a)] == exact([carry["a_plus_a"], carry["zero_minus_a"]])


def test_reference_openings(answers, backend):
    known = answers["barycentric"]
    for case in exact(known["cases"]):
        opened = barycentric(
            Goldilocks(exact(known["lde"])), Ext3(case["z"]), known["offset"], known["stride"]
        )
        assert values(opened) == case["value"]
    for case in (answers["issues"]["z_on_domain"], answers["issues"]["z_zero"]):
        opened = barycentric(Goldilocks(exact(case["evals"])), int(case["z"]), case["offset"])
        assert values(opened) == case["value"]
    known = answers["composition"]
    parts, z = Ext3(exact(known["parts_lde"])), Ext3(exact(known["z"]))
    assert values(barycentric(parts, z**3, stride=known["blowup"])) == exact(
        known["parts_at_z_pow_3"]
    )


@pytest.mark.gpu
def test_large_openings_agree_with_the_cpu(rng):
    evals, z = Ext3(words64(rng, 7, 2**18, 3)), Ext3(words64(rng, 3))
    assert_backends_identical(lambda evals, z: barycentric(evals, z, stride=2), evals, z)
    assert_backends_identical(Ext3.inverse, evals)
