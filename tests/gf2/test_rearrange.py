import operator

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg import gf2
from tests.gf2.checks import assert_holds
from tests.samples import bits
from tests.tiers import not_on_gpu, smoke

BACKENDS = "portable", "gpu"


@pytest.mark.exhaustive
class TestTranspose:
    BACKENDS = "portable", "serial", "gpu"

    @pytest.mark.plain
    @pytest.mark.parametrize("shape", [(0, 3), (3, 0), smoke((2, 31, 33)), (290, 545)])
    def test_any_shape(self, shape, rng, backend):
        entries = bits(rng, *shape)
        assert_holds(gf2.pack(entries).T, entries.mT)


def test_take(rng, backend):
    entries, indices = bits(rng, 2, 1, 40, 40), rng.integers(-1, 40, (3, 70))
    padded = np.pad(entries[:, 0], ((0, 0), (0, 1), (0, 1)))
    assert_holds(gf2.take_rows(gf2.pack(entries), indices), padded[:, indices, :-1])
    assert_holds(
        gf2.take_columns(gf2.pack(entries), indices), padded[:, :-1, indices].swapaxes(1, 2)
    )
    assert_holds(gf2.take_rows(gf2.zeros((0, 3)), [-1]), [[0, 0, 0]])


@pytest.mark.parametrize(
    ("dtype", "strays"),
    [
        ("int8", [-128, 127]),
        ("uint32", [2**31, 2**32 - 1]),
        ("int64", [2**32, -(2**32)]),
        ("uint64", [2**32, 2**64 - 1]),
    ],
)
def test_device_indices_out_of_range_give_zeros(dtype, strays, backend):
    a, indices = gf2.pack([[1], [1]]), jnp.asarray(np.array([1, 2, *strays], dtype))
    assert_holds(gf2.take_rows(a, indices), [[1], [0], [0], [0]])
    assert_holds(a[indices], [[1], [0], [0], [0]])
    wide = gf2.pack([[1] * 120])
    assert_holds(gf2.take_columns(wide, indices), [[1, 1, 0, 0]])


s_ = np.s_
KEYS = [
    s_[1], s_[-1, 2], s_[1, 2, -3], s_[..., 40], s_[:, 1:4], s_[::-1, ::-2, ::-3], s_[..., 31:65],
    s_[..., 32:], s_[..., 5:5], s_[..., 60:900], s_[[1, 1, 0]], s_[:, [-1, 0]], s_[:, []],
    s_[..., []],
    s_[..., [69, 0, 33]],
    s_[..., np.arange(70) % 3 == 0], s_[[False, True], ..., 1:], (),
]  # fmt: skip


@pytest.mark.parametrize("key", KEYS)
def test_indexing_is_numpys(key, rng):
    entries = bits(rng, 2, 5, 70)
    result = gf2.pack(entries)[key]
    if isinstance(result, gf2.BitMatrix):
        assert_holds(result, entries[key])
    else:
        np.testing.assert_array_equal(result, entries[key], strict=True)


def test_traced_indices_and_iteration(rng):
    entries = bits(rng, 2, 5, 70)
    pick = jax.jit(lambda a, i, columns: a[i, :, columns])
    assert_holds(pick(gf2.pack(entries), -1, np.array([-2, 4])), entries[-1][:, [-2, 4]])
    assert [[row.tolist() for row in a] for a in gf2.pack(entries)] == entries.tolist()


@pytest.mark.parametrize("widths", [(0, 0), (32, 33), (5, 0, 3, 24, 1), (31, 66, 31), (45,)])
@not_on_gpu
def test_concatenate_columns(widths, rng, backend):
    parts = [bits(rng, 3, width) for width in widths]
    assert_holds(gf2.concatenate(map(gf2.pack, parts), axis=1), np.hstack(parts))


def test_concatenate_rows_and_batches(rng):
    a, b = bits(rng, 2, 3, 40), bits(rng, 3, 40)
    both = np.concatenate([a, [b, b]], axis=1)
    assert_holds(gf2.concatenate([gf2.pack(a), gf2.pack(b)], axis=-2), both)
    assert_holds(gf2.concatenate([gf2.pack(a), gf2.pack([b])]), np.concatenate([a, [b]]))


def test_entrywise_operators(rng):
    a, b, mask = bits(rng, 2, 3, 40), bits(rng, 3, 40), bits(rng, 1, 40)
    assert_holds(gf2.pack(a) + gf2.pack(b), a ^ b)
    assert_holds(gf2.pack(b) - gf2.pack(a), a ^ b)
    assert_holds(gf2.pack(a) & gf2.pack(b), a & b)
    assert_holds(gf2.pack(a) & gf2.pack(mask), a & mask)


def test_equality_and_repr():
    a, b = gf2.pack([[1, 0], [0, 1]]), gf2.pack([[[1, 0], [0, 1]], [[1, 1], [0, 1]]])
    assert (a == b).tolist() == [True, False]
    assert (a != b).tolist() == [False, True]
    assert a != gf2.pack([[1, 0, 0], [0, 1, 0]])
    assert repr(b) == "BitMatrix(shape=(2, 2, 2))"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: a + a.T, ValueError, "one shape"),
        (lambda a: a + gf2.zeros((3, 3)), ValueError, "one shape"),
        (lambda a: a + 1, TypeError, "gf2.pack"),
        (lambda a: a[2], IndexError, "out of range"),
        (lambda a: a[0, 0, 0], IndexError, "too many"),
        (lambda a: a[[0], [0]], TypeError, "only one axis"),
        (lambda a: a[[True]], IndexError, r"shape \(2,\)"),
        (lambda a: a[0.0], TypeError, "integers"),
        (lambda a: jax.jit(lambda mask: a[mask])(np.ones(2, bool)), TypeError, "traced mask"),
        (lambda a: gf2.take_rows(a, [2]), ValueError, "under 2"),
        (lambda a: gf2.take_columns(a, [-2]), ValueError, "at least -1"),
        (lambda a: gf2.take_rows(a, np.ones(2, bool)), TypeError, "for a mask"),
        (lambda a: gf2.row_space(a, modulo=a.T), ValueError, "the 3 columns of a"),
        (lambda a: gf2.circulant(3, 1), ValueError, "an axis of terms"),
        (lambda a: gf2.random(jax.random.key(0), a.shape, 2), ValueError, "from 0 to 1"),
        (lambda a: gf2.random(jax.random.key(0), a.shape, [0, 1]), ValueError, r"shape \(3,\)"),
        (lambda a: gf2.kron(a, gf2.zeros((0, 2**27))), ValueError, "at most 2"),
        (lambda a: gf2.concatenate([]), ValueError, "at least one"),
        (lambda a: gf2.concatenate([a, a.T]), ValueError, "differ only along"),
        (lambda a: gf2.concatenate([a, a.T], axis=1), ValueError, "differ only along"),
        (lambda a: gf2.concatenate([a, a], axis=2), ValueError, "axis must be from -2 to 1"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(gf2.zeros((2, 3)))


@pytest.mark.parametrize("rows", [1, 4])
def test_operators_entry_by_entry(rows, rng):
    x, y = bits(rng, 2, 4, 37), bits(rng, rows, 37)
    for op in operator.xor, operator.or_, operator.and_, lambda a, b: ~a & ~b:
        expected = op(*np.broadcast_arrays(x == 1, y == 1))
        assert_holds(op(gf2.pack(x), gf2.pack(y)), expected)
        assert_holds(jax.jit(op)(gf2.pack(y), gf2.pack(x)), expected)
    assert_holds(gf2.pack(y) + gf2.pack(x), x ^ y)


@pytest.mark.parametrize(
    ("left", "right"), [((2, 3, 5), (4, 9)), ((2, 0), (3, 2)), ((1, 2), (2, 0))]
)
def test_kron(left, right, rng):
    x, y = bits(rng, *left), bits(rng, *right)
    assert_holds(gf2.kron(gf2.pack(x), gf2.pack(y)), np.kron(x, y))


@pytest.mark.parametrize(
    "exponents", [[0, -1, 2**70, 3, 38], jnp.int8([-128, 127]), np.zeros(0, int)]
)
def test_circulant(exponents):
    shifts = (np.roll(np.eye(35, dtype=int), int(e) % 35, axis=1) for e in exponents)
    assert_holds(gf2.circulant(35, exponents), sum(shifts, np.zeros((35, 35), int)) % 2)


def test_random_with_a_density():
    density, rows = np.array([0, 1e-3, 0.3, 0.5, 0.99, 1] * 6), 10**5
    entries = np.asarray(gf2.random(jax.random.key(0), (rows, 36), density))
    assert (
        abs(entries.mean(axis=0) - density) <= 5 * np.sqrt(density * (1 - density) / rows)
    ).all()
    assert abs((entries[:, 2] & entries[:, 3]).mean() - 0.15) < 0.01
    assert_holds(gf2.random(jax.random.key(0), (2, 35), 1), np.ones((2, 35), int))
