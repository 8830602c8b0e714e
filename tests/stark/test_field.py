import functools
import itertools
import operator

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxalg import stark
from jaxalg.stark import Ext3, Goldilocks
from tests import compiler, oracles
from tests.oracles import P
from tests.stark.checks import EDGES, awkward, objects, random_integers, values
from tests.tiers import not_on_gpu, on, smoke

BACKENDS = "portable", "serial", "gpu"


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


@pytest.mark.plain
@pytest.mark.exhaustive
@pytest.mark.parametrize("count", [0, 1, 47])
def test_inverses_with_zeros_among_them(count, rng, backend):
    xs = (EDGES + random_integers(rng, 47))[::-1][-count:][:count]
    assert values(Goldilocks(xs).inverse()) == [pow(x, P - 2, P) for x in xs]
    ys = [[x, x * x % P, 5 * x % P] for x in xs]
    inverses = Ext3(np.array(ys, np.uint64).reshape(-1, 3)).inverse()
    assert values(inverses) == [oracles.cubic_power(y, P**3 - 2) for y in ys]


@pytest.mark.plain
@pytest.mark.exhaustive
@pytest.mark.parametrize("exponent", [0, 1, 64, 2**70 + 5, P - 1, -3])
@not_on_gpu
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


@pytest.mark.exhaustive
@pytest.mark.parametrize("cubic", [(1, 1), (P - 1, 1)])
def test_other_cubics(cubic, rng):
    xs = random_integers(rng, 4, 3)
    x = Ext3(xs, cubic)
    assert values(x * x[0]) == [oracles.cubic_product(y, xs[0], cubic) for y in xs]
    assert values(x**-2) == [oracles.cubic_power(y, P**3 - 3, cubic) for y in xs]
    assert (1 + x).sum().cubic == stark.stack([1, x[0]]).cubic == Ext3(x).cubic == cubic


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "exponents",
    [np.array([0, 1, -128, 127], np.int8), [2**64 - 1, 0, 2**63, P - 1], [-1, 0, 5, -(2**63)]],
)
def test_arrays_of_exponents(exponents, rng):
    xs = [1, *random_integers(rng, 2)]
    powers = Goldilocks(xs)[:, None] ** exponents
    assert values(powers) == [[pow(x, int(e), P) for e in exponents] for x in xs]


@pytest.mark.exhaustive
def test_traced_exponent():
    assert values(jax.jit(operator.pow)(Ext3([0, 1, 0]), 7)) == [0, 4, 0]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.reshape(4, -1),
        lambda x: x.reshape((24,))[[3, 1]],
        lambda x: x.T.ravel(),
        lambda x: x.transpose(1, 0, 2)[..., None, ::-2],
        lambda x: x.sum(axis=1),
        lambda x: x.sum((0, -1)),
        lambda x: x[:0].sum(0),
        lambda x: x.sum(),
    ],
)
def test_arrays_rearrange_and_sum_like_numpy(change, rng):
    words = awkward(rng, 2, 3, 4, 3)
    planes = [np.array(change(words[..., k].astype(object)) % P, np.uint64) for k in range(3)]
    changed = change(Ext3(words))
    assert (changed.shape, changed.ndim, changed.size) == (
        planes[0].shape,
        planes[0].ndim,
        planes[0].size,
    )
    assert values(changed) == np.stack(planes, -1).tolist()


def test_joins_promote():
    x, w = Goldilocks([1, 2]), Ext3([[3, 4, 5], [6, 7, 8]])
    assert values(stark.stack([x, [-1, 0]], axis=1)) == [[1, P - 1], [2, 0]]
    assert values(stark.concatenate([x[1:], w])) == [[2, 0, 0], [3, 4, 5], [6, 7, 8]]


def test_bytes_are_canonical_and_big_endian():
    assert bytes(Ext3([1, P + 258, -1]).to_bytes()).hex(" ", 8).split() == [
        "0000000000000001",
        "0000000000000102",
        "ffffffff00000000",
    ]


def test_numpy_takes_the_values():
    assert np.asarray(Goldilocks([-1, 2])).tolist() == [P - 1, 2]
    assert np.asarray(Ext3([1, 2, 3])).tolist() == [1, 2, 3]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        smoke((3, 70), 1),
        on("portable gpu", (37, 2), 0),
        on("portable", (2, 3), None),
        on("portable", (2, 0), 1),
    ],
)
def test_scans(shape, axis, rng, backend):
    for x in Goldilocks(awkward(rng, *shape) | 1), Ext3(awkward(rng, *shape, 3), (1, 1)):
        for name in "cumsum", "cumprod", "prod":
            found, expected = objects(getattr(x, name)(axis)), getattr(objects(x), name)(axis)
            assert np.shape(found) == np.shape(expected)
            assert np.all(found == (expected % P if isinstance(x, Goldilocks) else expected))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("left", "right"), [((3,), (3,)), ((2, 3), (3,)), ((3,), (2, 3, 4)), ((2, 1, 4, 3), (5, 3, 2))]
)
def test_matrix_products(left, right, rng):
    a, b = Goldilocks(awkward(rng, *left)), Ext3(awkward(rng, *right, 3))
    found, expected = objects(a @ b), objects(a) @ objects(b)
    assert np.shape(found) == np.shape(expected) and np.all(found == expected)
    assert (a.to_numpy() @ b == a @ b).all()
    with pytest.raises(TypeError, match="contracting dimensions"):
        a @ np.ones((7, 7), int)


@pytest.mark.gpu
def test_long_scans(rng):
    x = Goldilocks(rng.integers(1, P, (3, 2**20 + 5), np.uint64))
    sums, products = x.cumsum(1), x.cumprod(1)
    assert (sums[:, 1:] == sums[:, :-1] + x[:, 1:]).all() and (sums[:, 0] == x[:, 0]).all()
    assert (products[:, 1:] == products[:, :-1] * x[:, 1:]).all()


def test_updates_count_each_repeated_index():
    x, index, big = Goldilocks([[1, 2, 3], [4, 5, 6]]), (0, [2, 0, 2]), [-1, 5, -2]
    assert x.at[index].set(big)[0].to_numpy().tolist() == [5, 2, P - 2]
    assert values(x.at[index].add(big)) == [[6, 2, 0], [4, 5, 6]]
    assert values(x.at[index].subtract(big)[0]) == [P - 4, 2, 6]
    assert values(x.at[index].multiply(big)[0]) == [5, 2, 6]
    assert values(x.at[index].get()) == [3, 1, 3]
    assert values(x.at[:, 1].set(Ext3([7, 8, 9]))[1]) == [[4, 0, 0], [7, 8, 9], [6, 0, 0]]
    assert values(jax.jit(lambda i: x[0].at[i].set(0))(np.array([-1, 3]))) == [1, 2, 0]


def test_moves():
    x = Ext3(np.arange(12).reshape(2, 2, 3))
    assert values(jax.jit(stark.roll, static_argnums=2)(x, -1, 1)) == np.roll(x, -1, 1).tolist()
    assert values(stark.where([False, True], x, 5)[1]) == [[5, 0, 0], [9, 10, 11]]


@pytest.mark.parametrize("order", ["big", "little"])
def test_bytes_come_back(order, rng):
    x = Ext3(awkward(rng, 2, 4, 3), (1, 1))
    data = b"".join(k.to_bytes(8, order) for k in np.ravel(x).ravel().tolist())
    assert x.to_bytes(order).tobytes() == data
    assert (Ext3.from_bytes(x.to_bytes(order), order, cubic=(1, 1)) == x).all()
    assert values(Goldilocks.from_bytes(data, order)) == x.to_numpy().ravel().tolist()


def test_random_elements_fill_the_field():
    words = Ext3.random(jax.random.key(0), 1000).to_numpy()
    assert len(np.unique(words)) == 3000 and words.max() < P
    assert abs(np.unpackbits(words.view(np.uint8)).reshape(-1, 64).mean(axis=0) - 0.5).max() < 0.04


def test_a_chain_under_jit_grows_with_its_length():
    def multiplications(length):
        def horner(columns, alpha):
            return functools.reduce(lambda total, x: total * alpha + x, columns)

        with jax.default_device(jax.devices("cpu")[0]):
            args = Goldilocks(np.ones((length + 2, 64), int)), Ext3([3, 5, 7])
            return jax.jit(horner).lower(*args).compile().as_text().count(" multiply(")

    assert multiplications(8) < 2.1 * multiplications(4)


@pytest.mark.compiler
def test_a_long_chain_is_cut_for_a_gpus_compiler():
    def squares(columns):
        return functools.reduce(lambda total, x: total * total + x, columns)

    with compiler.lowered(squares, Goldilocks(np.ones((64, 2), int))) as module:
        assert 4 <= module.compile(compiler.UNTUNED).as_text().count(" fusion(") <= 12
