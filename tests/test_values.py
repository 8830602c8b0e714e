"""Comparisons, indices, NumPy's functions and pickles are right on our values, or they raise."""

import copy
import functools
import operator
import pickle
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp

from jaxalg import combinatorics, ext, gf2, lattice, steenrod
from jaxalg.stark import Ext3, Goldilocks, P
from jaxalg.stark._field import FieldArray
from jaxalg.steenrod import Sq
from tests.ext.checks import C2, TOGETHER
from tests.stored import FAMILIES, VALUES

STEANE = np.array([[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]])
RELEASE = Path(__file__).with_name("releases") / "d60a4e1.pickle"


@pytest.fixture(
    params=[pytest.param("ext", marks=TOGETHER) if x.id == "ext" else x for x in FAMILIES]
)
def values(request):
    """One of each public kind, but for the plain tuples of results."""
    return made(request.param)


@functools.cache
def made(family):
    return VALUES[family]()


def assert_answer(a, b, expected):
    for x, y in (a, b), (b, a):
        assert np.array_equal(x == y, expected)
        assert np.array_equal(x != y, np.logical_not(expected))


def test_every_value_equals_its_pickle_and_no_other_object(values):
    for x in (x for x in values if not isinstance(x, tuple | ext.Resolution)):
        for twin in pickle.loads(pickle.dumps(x)), copy.deepcopy(x), copy.copy(x):
            assert np.all(x == twin) and not np.any(x != twin)
            assert x.__hash__ is None or hash(x) == hash(twin)
        for other in None, "0", object(), *(y for y in values if y is not x):
            if not isinstance(other, tuple | FieldArray):
                assert_answer(x, other, False)


def test_every_pickle_keeps_its_bits_without_x64_or_raises(values):
    for x in values:
        stored = pickle.dumps(x)
        try:
            with jax.enable_x64(False):
                loaded = pickle.loads(stored)
        except ValueError as error:
            assert "jax_enable_x64" in str(error)
            is_wide = any(leaf.dtype.itemsize >= 8 for leaf in jax.tree.leaves(x))
            assert is_wide or type(x).__module__.startswith("jaxalg.stark")  # which needs it anyway
        else:
            dtypes = [[getattr(y, "dtype", 0) for y in jax.tree.leaves(z)] for z in (x, loaded)]
            assert dtypes[0] == dtypes[1]


def test_every_value_prints_on_any_console_and_can_be_donated(values):
    for x in values:
        assert repr(x).isascii() and str(x).isascii()
        arrays = [y for y in jax.tree.leaves(x) if isinstance(y, jax.Array) and y.size]
        assert len({y.unsafe_buffer_pointer() for y in arrays}) == len(arrays)


def test_an_embedded_array_can_be_donated():
    assert (jax.jit(lambda x: x * 2, donate_argnums=0)(Ext3(Goldilocks([1, 2]))) == [2, 4]).all()


def test_a_name_prints_in_ascii():
    assert "<Module C\\u03b7 tensor S" in repr(ext.sphere().named("Cη").tensor(ext.sphere()))


def test_wide_results_and_released_pickles_are_not_truncated():
    wide = lattice.Hits(*[jnp.array([2**40])] * 4), combinatorics.Combinations(99, 9)
    for stored in *map(pickle.dumps, wide), RELEASE.read_bytes():
        with jax.enable_x64(False), pytest.raises(ValueError, match="jax_enable_x64"):
            pickle.loads(stored)


def test_values_that_differ_only_in_their_arrays():
    assert_answer(lattice.prepare([[2]]), lattice.prepare([[3]]), False)
    assert_answer(combinatorics.Product([1, 2], 2), combinatorics.Product([1, 3], 2), False)


def test_matrices_compare():
    h = gf2.pack(STEANE)
    for same in STEANE, STEANE.tolist(), jnp.array(STEANE), STEANE.astype(bool), STEANE + 2:
        assert_answer(h, same, True)
    assert h == sp.csr_array(STEANE)
    for other in 0, STEANE.T, 1 - STEANE:
        assert_answer(h, other, False)
    assert_answer(h @ h.T, 0, True)
    assert_answer(gf2.pack([STEANE, 0 * STEANE]), 0, [False, True])
    assert h and not h @ h.T and sum([h, h, h]) == h
    assert jax.jit(lambda a: a @ a.T == 0)(h)


def test_elements_compare():
    zero = Sq(1) * Sq(1)
    for same in 0, 2, False, np.int8(0), jnp.int32(0), steenrod.parse(str(zero)), Sq(3) * Sq(2):
        assert_answer(zero, same, True)
        assert_answer(Sq(2), same, False)
    assert_answer(Sq(), [1, 0, 2**70 + 1], [True, False, True])
    assert_answer(Sq(1), 1, False)
    batch = Sq(1) * steenrod.Element(gf2.eye(4).words, 7)
    assert_answer(batch, 0, [True, False, True, False])
    assert jax.jit(lambda x: x != 0)(batch).tolist() == [False, True, False, True]
    assert Sq(2) and not zero and sum([Sq(3), Sq(0, 1)]) == Sq(2) * Sq(1)


def test_field_arrays_compare():
    for same in (1, 2), range(1, 3), [1 - P, 2], np.array([1, 2]), Ext3(Goldilocks([1, 2])):
        assert_answer(Goldilocks([1, 2]), same, [True, True])


@TOGETHER
def test_classes_compare(tmp_path):
    sphere = ext.resolve(ext.sphere(), 3, 3, checkpoint=tmp_path / "s.zip")
    loaded, h = ext.load(tmp_path / "s.zip"), sphere.h
    assert_answer(h(0) * h(1), 0, True)
    assert_answer(h(0) * h(1), h(2) + h(2), True)
    assert_answer(h(1) ** 0, 1, True)
    assert_answer(h(1) * loaded.h(1), h(1) * h(1), True)
    for other in 0, 1, h(2), ext.resolve(ext.cell_module(*C2), 1, 1).basis(1, 1)[0]:
        assert_answer(h(1), other, False)
    assert len({h(1), loaded.h(1), h(0) * h(1), 0}) == 2 and sum([h(1), loaded.h(1)]) == 0
    assert (h(1) == np.array([h(0), h(1)])).tolist() == [False, True]
    with pytest.raises(ValueError, match="max_profile"):
        operator.eq(h(1), ext.resolve(ext.sphere(), 1, 1, max_profile=()).h(1))
    with pytest.raises(TypeError, match="or an integer"):
        operator.eq(h(1), [1])


@pytest.mark.parametrize(
    "text",
    [
        *(f"a == {x}" for x in ("1", "0.0", "[1, 0]", "n / 2")),
        *(f"e == {x}" for x in ("0.0", "[e]")),
        *(f"g == {x}" for x in ("1.0", "[g[0], g[1]]")),
        "z == z.to_numpy()",
        *("n + a", "n - a", "a + n", "a + 1", "n @ a", "n * a", "sp.csr_array(n) @ a"),
        *("n + e", "e + 1", "e * 0.5", "e * a", "g + a", "a @ g", "g * e", "g + 0.5"),
        *(f"np.{f}(a)" for f in ("cumsum", "trace", "linalg.matrix_rank", "linalg.inv", "sum")),
        *(f"np.{f}(g)" for f in ("cumsum", "cumprod", "diff", "mean", "fft.fft", "prod")),
        *(f"np.{f}(g, g)" for f in ("dot", "outer", "convolve", "polyval", "allclose")),
        *("np.dot(a, a)", "np.dot(n, a)", "np.concatenate([g, [1]])"),
        *("np.pad(g, 1, 'mean')", "np.pad(a, 1, mode='reflect', reflect_type='odd')"),
    ],
)
def test_what_has_no_meaning_raises(text):
    n, names = np.ones((2, 2), np.uint8), {"np": np, "sp": sp}
    names |= {"n": n, "a": gf2.pack(n), "e": Sq(1), "g": Goldilocks([-1, 2]), "z": Ext3([1, 2, 3])}
    with pytest.raises(TypeError, match=r"BitMatrix|Element|Goldilocks|Ext3|field|integers"):
        eval(text, names)


def test_a_batch_has_no_truth():
    for batch in gf2.zeros((2, 1, 1)), Goldilocks([1, 2]), steenrod.Element(gf2.eye(2).words, 3):
        with pytest.raises(ValueError, match="ambiguous"):
            bool(batch)


MOVES = [
    lambda x: np.roll(x, 1, axis=-1),
    lambda x: np.roll(x, 1),
    lambda x: np.concatenate([x, x], axis=-1),
    lambda x: np.take(x, [2, 0], axis=1),
    lambda x: np.tile(x, 2),
    np.ravel,
    np.flip,
    np.transpose,
]


@pytest.mark.parametrize("move", MOVES)
def test_numpy_moves_whole_elements(move):
    places = np.arange(6).reshape(2, 3)
    triples = np.arange(18, dtype=np.uint64).reshape(6, 3) + np.uint64(P - 20)
    assert np.array_equal(move(Ext3(triples[places])), triples[move(places)])
    assert np.array_equal(move(Goldilocks(triples[places, 0])), triples[move(places), 0])
    assert np.array_equal(move(gf2.pack(places)), move(places) % 2)
    moved = move(steenrod.Element(gf2.eye(6).words.reshape(2, 3, 1), 10))
    assert [steenrod.index(*x.terms()) for x in moved.flat] == move(places).ravel().tolist()


@pytest.mark.parametrize(
    "f",
    [np.sum, np.cumprod, np.diff, lambda r: r * r, lambda r: np.dot(r, r), lambda r: r[1:].dot(2)],
)
def test_a_function_of_rows_cannot_compute_modulo_a_word(f):
    with pytest.raises(TypeError, match="does not compute in the field"):
        np.apply_along_axis(f, 1, Goldilocks([[-1, -1], [2, 3]]))


@pytest.mark.parametrize("f", [np.max, np.sort, lambda r: r[::-1], lambda r: (r > 2).sum()])
def test_a_function_of_rows_can_move_and_compare(f):
    table = Goldilocks([[-1, 1], [2, 3]])
    found, expected = (np.apply_along_axis(f, 1, x) for x in (table, table.to_numpy()))
    assert type(found) is np.ndarray
    np.testing.assert_array_equal(found, expected, strict=True)


def test_numpy_compares_as_the_field_does():
    assert np.array_equal(Goldilocks([-1, 2]), [-1, P + 2])
    assert np.array_equal(3 * STEANE, gf2.pack(STEANE))
    assert not np.array_equal(Goldilocks([-1]), [P - 2])
    assert np.isin(Goldilocks([-1, -2]), [-1]).tolist() == [True, False]


def test_numpy_counts_whole_elements():
    assert np.count_nonzero(Ext3([[1, 1, 1], [0, 0, 0]])) == 1
    assert np.count_nonzero(Sq(1) * steenrod.Element(gf2.eye(4).words, 7)) == 2
    assert np.count_nonzero(gf2.pack(STEANE), axis=1).tolist() == [4, 4, 4]
    assert np.array_equal(np.kron(gf2.eye(2), gf2.pack(STEANE)), np.kron(np.eye(2), STEANE))
    assert np.array_equal(Sq(2) * Sq(2), Sq(1, 1)) and np.dot(Sq(2), Sq(2)) == Sq(1, 1)


@pytest.mark.parametrize(
    "index",
    [
        *np.s_[2, -3, 2**70, np.int8(5), [0, 10], np.array([[-3]]), range(3)],
        *[np.s_[0, 3], np.s_[..., -4], np.s_[None, :, 3], np.s_[[True, False], 3], np.s_[0, 0, 0]],
    ],
    ids=str,
)
def test_a_host_index_out_of_range_raises(index):
    table = Goldilocks(np.ones((2, 3), int))
    for x in table, Ext3(table), steenrod.Element(np.ones((2, 3, 1), np.uint32), 0):
        with pytest.raises(IndexError):
            x[index]


@pytest.mark.parametrize("index", [-2, [], (..., -3), ([True, False], 2), (None, [1, -2], None, 2)])
def test_an_index_in_range_is_numpys(index):
    numbers = np.arange(6).reshape(2, 3)
    assert Goldilocks(numbers)[index].to_numpy().tolist() == numbers[index].tolist()


def test_no_value_follows_the_array_that_it_was_made_from():
    makers = Goldilocks, gf2.pack, lattice.prepare, lambda x: combinatorics.Product(x[0], 2)
    for make, dtype in zip(makers, ("u8", "u1", "f8", "f8"), strict=True):
        source = np.eye(64, dtype=dtype)
        value, swapped = make(source), make(source.astype(f">{dtype}"))
        source[:] = 1
        assert np.all(value == swapped) and np.all(value == make(np.eye(64, dtype=dtype)))
