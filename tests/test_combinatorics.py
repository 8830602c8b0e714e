import itertools
import math

import jax
import jax.numpy as jnp
import more_itertools
import numpy as np
import pytest

from jaxalg._backend import kernels_in
from jaxalg.combinatorics import Combinations, Multisets, Permutations, Product, SparseVectors
from jaxalg.testing import assert_backends_identical
from tests import compiler, tiers
from tests.tiers import not_on_gpu, smoke

BACKENDS = "portable", "serial", "gpu"

pytestmark = pytest.mark.exhaustive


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


def assert_lists(space, expected):
    """All items, their ranks, and two fillers after them."""
    expected = list(map(list, expected))
    items, valid = space.batch(0, len(expected) + 2)
    assert space.size == len(expected)
    assert valid.tolist() == [True] * len(expected) + [False] * 2
    assert items[:-2].tolist() == expected
    assert space.rank(items)[:-2].tolist() == list(map(expected.index, expected))
    return items


@pytest.mark.parametrize(
    ("kind", "listed"),
    [
        (Combinations, itertools.combinations),
        (Multisets, itertools.combinations_with_replacement),
        (Permutations, itertools.permutations),
    ],
)
@pytest.mark.parametrize(("n", "k"), [(0, 0), (0, 2), (5, 0), (4, 4), (6, 1), (3, 5), smoke(7, 3)])
def test_all_selections(kind, listed, n, k, backend):
    items = assert_lists(kind(n, k), listed(range(n), k))
    assert items.dtype == np.int32
    assert items[-2:].tolist() == [[-1] * k] * 2


def test_rows_too_wide_for_shared_memory(backend):
    assert_lists(Combinations(40, 38), itertools.combinations(range(40), 38))


@pytest.mark.parametrize(("n", "k"), [(512, 6), smoke(67, 33), (100, 90), (100_000, 4), (300, 298)])
def test_combinations_up_to_64_bits(n, k, rng, backend):
    space = Combinations(n, k)
    ranks = telling_ranks(rng, space.size)
    # The search changes its mind between the last item that begins with x and the next.
    firsts = [rank_of(range(x, x + k), n) for x in rng.integers(0, n - k + 1, 20).tolist()]
    ranks += [(r + e) % space.size for r in firsts for e in (-1, 0)]
    items = space.unrank(ranks)
    assert items.dtype == np.int32
    assert (np.diff(np.asarray(items), prepend=-1, append=n) > 0).all()
    assert [rank_of(item, n) for item in items.tolist()] == space.rank(items).tolist() == ranks


@pytest.mark.parametrize(
    ("space", "nth"),
    [
        (Permutations(20), lambda r: more_itertools.nth_permutation(range(20), 20, r)),
        (Permutations(7000, 5), lambda r: more_itertools.nth_permutation(range(7000), 5, r)),
        (
            Multisets(35, 33),
            lambda r: more_itertools.nth_combination_with_replacement(range(35), 33, r),
        ),
        (
            Product.of(range(65535), [4], range(-3, 65534), range(2**16), range(2**16)),
            lambda r: more_itertools.nth_product(
                r, range(65535), [4], range(-3, 65534), range(2**16), range(2**16)
            ),
        ),
    ],
)
def test_other_spaces_up_to_64_bits(space, nth, rng, backend):
    ranks = telling_ranks(rng, space.size)[:40]
    items = space.unrank(ranks)
    assert items.tolist() == [list(nth(r)) for r in ranks]
    assert space.rank(items).tolist() == ranks


@pytest.mark.parametrize(
    ("values", "repeat"),
    [
        ([], 0), ([], 2), ([7], 70), ([3, 1], 0), smoke([-2, -1, 1, 2], 4),
        ([0.5, -0.0, math.inf], 3), ([True, False], 3), ([1j, 2], 2),
        (np.array([5, -7, 9], np.int8), 5), (range(3), 2),
        (np.array([2**64 - 1, 0], np.uint64), 2), (np.array([1.5, 2], np.float16), 3),
    ],
)  # fmt: skip
def test_all_tuples(values, repeat, backend):
    items = assert_lists(Product(values, repeat), itertools.product(values, repeat=repeat))
    assert items.dtype == np.asarray(values).dtype


@pytest.mark.parametrize(
    "lists", [(), ([4, 2],), ([1, 2], [], [3]), (range(5), [9], [0.5, 7, 0.5], [True, False])]
)
def test_mixed_radices(lists, backend):
    assert_lists(Product.of(*lists), itertools.product(*lists))


@pytest.mark.parametrize(
    ("n", "weight", "values"),
    [tiers.plain(5, 2, [2, -1, 1]), (3, 0, [1]), (2, 70, [0.5, 1]), (3, 1, [])],
)
def test_all_sparse_vectors(n, weight, values, backend):
    space = SparseVectors(n, weight, values)
    expected = [
        (list(support), list(own))
        for support in itertools.combinations(range(n), weight)
        for own in itertools.product(values, repeat=weight)
    ]
    items, valid = space.batch(0, len(expected) + 1)
    assert space.size == valid.sum() == len(expected)
    assert list(zip(*(x[:-1].tolist() for x in items), strict=True)) == expected
    assert space.rank(items)[:-1].tolist() == list(range(space.size))
    dense = [[dict(zip(*x, strict=True)).get(i, 0) for i in range(n)] for x in expected]
    assert space.to_dense(items).tolist() == [*dense, [0] * n]


def test_the_last_entry_at_a_place_wins_in_a_dense_vector(backend):
    support, values = jnp.arange(60) % 3 - 1, jnp.arange(60, dtype=jnp.int8)
    assert SparseVectors(61, 60, [1]).to_dense((support, values)).tolist() == [58, 59] + [0] * 59


@pytest.mark.parametrize(("n", "weight"), [(748, 4), (64, 64), (40, 20)])
def test_sparse_vectors_up_to_64_bits(n, weight, rng, backend):
    space = SparseVectors(n, weight, [0, 1])
    ranks = telling_ranks(rng, space.size)
    items = space.unrank(ranks)
    pairs = zip(items.support.tolist(), items.values.tolist(), strict=True)
    found = [(rank_of(x, n) << weight) | int("".join(map(str, bits)), 2) for x, bits in pairs]
    assert found == space.rank(items).tolist() == ranks


@pytest.mark.parametrize("repeat", [31, 32, 64])
@not_on_gpu
def test_a_batch_does_not_wrap_past_the_end(repeat, backend):
    space = Product([0.0, 1.0], repeat)
    items, valid = space.batch(space.size - 2, 4)
    assert valid.tolist() == [True, True, False, False]
    np.testing.assert_array_equal(items.sum(axis=1), [repeat - 1, repeat, np.nan, np.nan])


def test_batches_from_many_starts(backend):
    items, valid = Combinations(4, 1).batch(jnp.array([-1, 3, 2**32 - 1]), 2)
    assert items[..., 0].tolist() == [[-1, -1], [3, -1], [-1, -1]]
    assert valid.tolist() == [[False, False], [True, False], [False, False]]
    assert not Combinations(4, 1).batch([4, 2**70], 2).valid.any()
    assert Combinations(4, 1).batch(1, 0).items.shape == (0, 1)


def test_a_sweep_under_scan(backend):
    space = Permutations(6, 4)

    def step(total, start):
        items, valid = space.batch(start, 64)
        return total + (valid & (items[:, 0] < items[:, 3])).sum(), None

    assert jax.lax.scan(step, 0, jnp.arange(0, space.size, 64))[0] == 180


@pytest.mark.parametrize(
    ("space", "strays"),
    [
        (Combinations(5, 2), [[1, 1], [2, 1], [-1, 0], [4, 5], [0, 2**32 + 1]]),
        (Multisets(5, 2), [[2, 1], [-1, 0], [0, -1], [4, 5], [0, 2**32 + 1]]),
        (Permutations(5, 2), [[1, 1], [-1, 0], [5, 0], [0, 2**32 + 1]]),
        (Product(np.array([0, 1], np.uint8), 2), [[0, 2], [0, 257], [-255, 0]]),
        (Product([0.0, 1.0], 2), [[0.5, 1], [0, 2]]),
        (Combinations(1, 2), [[0, 1]]),
    ],
)
def test_what_is_no_item_has_no_rank(space, strays):
    assert not space.contains(strays).any()
    assert not space.in_range(space.rank(jnp.array(strays))).any()
    with pytest.raises(ValueError, match=r"items\[0\] is not an item of"):
        space.rank(strays)


def test_host_items_are_ranked_under_jit():
    space = Combinations(5, 2)
    assert jax.jit(lambda: space.rank([1, 3]))() == jax.jit(lambda s: s.rank([1, 3]))(space) == 5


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


@not_on_gpu
def test_tuples_are_differentiable_in_their_values(backend):
    derivatives = jax.grad(lambda values: Product(values, 3).unrank([0, 1]).sum())(jnp.ones(2))
    assert derivatives.tolist() == [5, 1]


@pytest.mark.plain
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


@pytest.mark.plain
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
        (lambda: Permutations(21), ValueError, r"more than 2\*\*64"),
        (lambda: Permutations(2**24), ValueError, r"more than 2\*\*64"),
        (lambda: Multisets(2**24, 2**24), ValueError, r"more than 2\*\*64"),
        (lambda: SparseVectors(65, 64, [0, 1]), ValueError, r"more than 2\*\*64"),
        (lambda: SparseVectors(5, 2, [1]).rank([[0, 1], [1, 1]]), TypeError, "a tuple"),
        (lambda: Product.of(*[[0]] * 65), ValueError, "at most 64 lists"),
        (lambda: Product.of([-1], [2**63 + 1]), TypeError, "holds exactly"),
        (lambda: Product.of(jnp.ones(2), [1]), TypeError, "one dtype"),
        (lambda: Combinations(5, 2).rank([1, 2, 3]), ValueError, r"\(..., 2\)"),
        (lambda: Combinations(5, 2).batch(-1, 4), ValueError, "start must be at least 0"),
        (lambda: Product([0, 1], 64).batch(2**64, 4), ValueError, "under the size"),
        (lambda: Product("ab", 2), TypeError, "their indices"),
        (lambda: Product([-1, 2**63 + 1], 2), TypeError, "holds exactly"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.backends("portable")
def test_reference_items(reference, backend):
    known = reference("lattice/unrank.json")
    kinds = {
        "combinations": Combinations,
        "with_replacement": Multisets,
        "permutations": Permutations,
    }
    spaces = [(kind(x["n"], x["k"]), x) for name, kind in kinds.items() for x in known[name]]
    spaces += [(Product.of(*map(range, x["radices"])), x) for x in known["products"]]
    for space, x in spaces:
        assert space.size == x["count"]
        ranks, items = list(map(int, x["cases"])), list(x["cases"].values())
        assert space.unrank(ranks).tolist() == items
        assert space.rank(items).tolist() == ranks


def test_reference_cases(reference):
    hands, multisets, none, pair = (x for x in reference("lattice/cases.json") if "n" in x)
    for kind, x in (Combinations, hands), (Multisets, multisets):
        space = kind(x["n"], x["k"])
        assert space.size == x["count"]
        assert space.unrank(list(map(int, x["unrank"]))).tolist() == list(x["unrank"].values())
    sizes = [kind(none["n"], none["k"]).size for kind in (Combinations, Permutations, Multisets)]
    assert sizes == [none["combinations"], none["permutations"], none["with_replacement"]]
    assert Combinations(pair["n"], 2).rank(pair["combination"]) == pair["rank"]


@pytest.mark.gpu
def test_more_than_31_bits_of_entries():
    items = np.asarray(Product(np.array([0, 1], np.int8), 28).batch(0, 2**27).items)
    for rank in 0, 2**31 // 28, 2**31 // 28 + 1, 2**27 - 1:
        assert "".join(map(str, items[rank].tolist())) == f"{rank:028b}"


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
