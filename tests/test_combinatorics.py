import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg._backend import kernels_in
from jaxalg.combinatorics import Combinations, Product
from jaxalg.testing import assert_backends_identical
from tests import compiler

BACKENDS = "portable", "serial", "gpu"


def rank_of(item, n):
    """Each place leaves some combinations after it: those with a greater entry there."""
    later = sum(math.comb(n - 1 - x, len(item) - i) for i, x in enumerate(item))
    return math.comb(n, len(item)) - 1 - later


def telling_ranks(rng, size):
    edges = [2**k + e for k in (24, 31, 32, 53, 63) for e in (-1, 0, 1)] + [
        0,
        1,
        size - 2,
        size - 1,
    ]
    return [r % size for r in edges + rng.integers(0, 2**64, 200, np.uint64).tolist()]


@pytest.mark.parametrize(("n", "k"), [(0, 0), (5, 0), (5, 5), (6, 1), (3, 5), (16, 7), (40, 38)])
def test_all_combinations(n, k, backend):
    space, expected = Combinations(n, k), list(map(list, itertools.combinations(range(n), k)))
    assert space.size == len(expected)
    assert space.unrank(np.arange(space.size)).tolist() == expected


@pytest.mark.parametrize(("n", "k"), [(512, 6), (67, 33), (100, 90), (100_000, 4), (300, 298)])
def test_combinations_up_to_64_bits(n, k, rng, backend):
    space = Combinations(n, k)
    ranks = telling_ranks(rng, space.size)
    # The search changes its mind between the last item that begins with x and the next.
    firsts = [rank_of(range(x, x + k), n) for x in rng.integers(0, n - k + 1, 20).tolist()]
    ranks += [(r + e) % space.size for r in firsts for e in (-1, 0)]
    items = space.unrank(ranks)
    assert items.dtype == np.int32
    assert (np.diff(np.asarray(items), prepend=-1, append=n) > 0).all()
    assert [rank_of(item, n) for item in items.tolist()] == ranks


@pytest.mark.parametrize(
    ("values", "repeat"),
    [
        ([], 0), ([], 2), ([7], 70), ([3, 1], 0), ([-2, -1, 1, 2], 4), ([0.5, -0.0, math.inf], 3),
        ([True, False], 3), ([1j, 2], 2), (np.array([5, -7, 9], np.int8), 5), (range(3), 2),
        (np.array([2**64 - 1, 0], np.uint64), 2), (np.array([1.5, 2], np.float16), 3),
    ],
)  # fmt: skip
def test_all_tuples(values, repeat, backend):
    space, expected = Product(values, repeat), list(itertools.product(values, repeat=repeat))
    items = space.unrank(np.arange(space.size))
    assert space.size == len(expected)
    assert items.dtype == np.asarray(values).dtype
    assert items.tolist() == list(map(list, expected))


@pytest.mark.parametrize(("base", "repeat"), [(2, 32), (2, 64), (3, 40), (65536, 4), (10, 9)])
def test_tuples_up_to_64_bits(base, repeat, rng, backend):
    ranks = telling_ranks(rng, base**repeat)
    expected = [[r // base**i % base for i in reversed(range(repeat))] for r in ranks]
    assert Product(np.arange(base), repeat).unrank(ranks).tolist() == expected


@pytest.mark.parametrize(
    ("dtype", "strays"),
    [
        ("int8", [-1, -128, 127]),
        ("uint32", [2**31, 2**31 + 1, 2**32 - 1]),
        ("int64", [-1, 2**32, -(2**32)]),
        ("uint64", [2**32, 2**63, 2**64 - 1]),
    ],
)
def test_device_ranks_out_of_range_are_marked(dtype, strays, backend):
    ranks = jnp.asarray(np.array([8, 10, *strays], dtype))
    subsets, tuples = Combinations(5, 2), Product([1.0, 2.0, 3.0], 2)
    assert subsets.unrank(ranks).tolist() == [[2, 4]] + [[-1, -1]] * 4
    np.testing.assert_array_equal(tuples.unrank(ranks), [[3.0, 3.0]] + [[np.nan] * 2] * 4)
    assert (
        subsets.in_range(ranks).tolist() == tuples.in_range(ranks).tolist() == [True] + [False] * 4
    )


def test_ranks_of_any_shape(backend):
    space = Combinations(5, 2)
    assert space.unrank(3).tolist() == [0, 4]
    assert space.unrank([[0], [9]]).tolist() == [[[0, 1]], [[3, 4]]]
    assert space.unrank([]).shape == (0, 2)
    assert space.in_range([-1, 9, 2**70]).tolist() == [False, True, False]


def test_tuples_are_differentiable_in_their_values(backend):
    slopes = jax.grad(lambda values: Product(values, 3).unrank([0, 1]).sum())(jnp.ones(2))
    assert slopes.tolist() == [5, 1]


def test_large_spaces_need_x64():
    with jax.enable_x64(False):
        assert Product([0, 1], 31).unrank(2**31 - 1).all()
        assert Combinations(34, 17).unrank(math.comb(34, 17) - 1).tolist() == list(range(17, 34))
        for call in (
            lambda: Combinations(512, 6),
            lambda: Product([0, 1], 32),
            lambda: Product([2**40], 1),
        ):
            with pytest.raises(ValueError, match="jax_enable_x64"):
                call()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Combinations(68, 34), ValueError, r"more than 2\*\*64"),
        (lambda: Combinations(2**24, 2**23), ValueError, r"more than 2\*\*64"),
        (lambda: Combinations(-1, 0), ValueError, "n must be from 0"),
        (lambda: Combinations(5, 2.0), TypeError, "k must be an integer"),
        (lambda: Combinations(5, 2).unrank(10), ValueError, "under the size, 10"),
        (lambda: Combinations(5, 2).unrank([0, -1]), ValueError, "not -1"),
        (lambda: Combinations(5, 2).unrank(2**64), ValueError, "under the size"),
        (lambda: Combinations(5, 2).unrank(1.0), TypeError, "ranks must hold integers"),
        (lambda: Combinations(5, 2).unrank(np.ones(2, bool)), TypeError, "not booleans"),
        (lambda: Product([0, 1], 65), ValueError, "lower repeat"),
        (lambda: Product([[0, 1]], 2), ValueError, "flat list"),
        (lambda: Product("ab", 2), TypeError, "their indices"),
        (lambda: Product([-1, 2**63 + 1], 2), TypeError, "holds exactly"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_reference_items(reference, backend):
    known = reference("lattice/unrank.json")
    spaces = [(Combinations(x["n"], x["k"]), x) for x in known["combinations"]]
    uniform = [x for x in known["products"] if len(set(x["radices"])) == 1]
    spaces += [(Product(range(x["radices"][0]), len(x["radices"])), x) for x in uniform]
    for space, x in spaces:
        assert space.size == x["count"]
        assert space.unrank(list(map(int, x["cases"]))).tolist() == list(x["cases"].values())


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "k"), [(512, 6), (67, 33), (4_000_000, 3), (200, 190)])
def test_many_ranks_agree_with_the_cpu(n, k, rng):
    ranks = rng.integers(0, math.comb(n, k), 2**20 + 1, np.uint64)
    assert_backends_identical(Combinations.unrank, Combinations(n, k), ranks)


@pytest.mark.compiler
@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_kernels_compile_for_sizes_past_63_bits(dtype):
    def f(subsets, tuples, ranks):
        return subsets.unrank(ranks), tuples.unrank(ranks)

    args = Combinations(67, 33), Product([0, 1, 2], 40), np.zeros(1, dtype)
    assert set(kernels_in(compiler.program(f, *args))) == {"unrank_combinations", "unrank_product"}
