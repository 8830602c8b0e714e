import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg import lattice
from jaxalg._backend import Threads
from jaxalg.combinatorics import Combinations, SparseVectors
from jaxalg.lattice import prepare, search, sweep
from jaxalg.lattice._search import search as _search
from jaxalg.lattice._search import sweep as _sweep
from jaxalg.lattice._search.guesses import make_guesses
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.lattice.checks import reduced_basis
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"  # a CPU runs the kernel's body in any case
NONE = 2**32 - 1

pytestmark = [pytest.mark.exhaustive, pytest.mark.xdist_group("search")]


@pytest.fixture(autouse=True)
def several_workers(monkeypatch):
    monkeypatch.setattr(Threads, "resident", 7)


@pytest.fixture(scope="module")
def instance():
    """Arguments up to the threshold, and the true squared norm of each of the 189 guesses."""
    rng, values = np.random.default_rng(0), [-1, 1, 3]
    basis, vectors = reduced_basis(rng, 20, 21), rng.integers(-(10**6), 10**6, (8, 21))
    targets = [
        vectors[7] - own @ vectors[list(support)]
        for support in itertools.combinations(range(7), 2)
        for own in itertools.product(values, repeat=2)
    ]
    norms = oracles.nearest_plane(basis.tolist(), np.array(targets).tolist(), last=18)[1]
    return (prepare(basis), vectors[7], vectors[:7], SparseVectors(7, 2, values)), norms


@pytest.mark.plain
@pytest.mark.parametrize("fraction", [0, 0.05, 0.5, 1])
@pytest.mark.parametrize("start", [0, 37, 150, 189])
def test_hits_are_the_lowest_ranks_under_the_threshold(fraction, start, instance, backend):
    args, norms = instance
    threshold = np.quantile(norms, fraction) + (1 if fraction else -1)
    hits = search(*args, threshold, last=18, start=start, count=100, capacity=16)
    expected = [r for r in np.flatnonzero(norms <= threshold) if start <= r < start + 100]
    assert hits.ok
    assert hits.count == len(expected)
    assert hits.ranks.tolist() == (expected + [NONE] * 16)[:16]
    np.testing.assert_allclose(hits.squared_norms, [*norms[expected], *[np.inf] * 16][:16], 1e-9)


@pytest.mark.plain
def test_a_listed_norm_is_the_one_that_decided(instance, backend):
    options = {"last": 18, "count": 100, "capacity": 16}
    first = search(*instance[0], np.inf, **options)
    for rank, norm in enumerate(first.squared_norms.tolist()):
        assert rank in search(*instance[0], norm, **options).ranks
        assert rank not in search(*instance[0], np.nextafter(norm, 0), **options).ranks


def test_the_version_on_whole_arrays(instance, monkeypatch):
    monkeypatch.setattr(_search, "CHUNK", 64)
    args, norms = instance
    guesses = make_guesses(*args, np.median(norms) + 1, 18)
    marks = _search._mark_by_chunks(guesses, jnp.uint32(5), jnp.int32(140), count=150)
    bits = np.unpackbits(np.asarray(marks).view(np.uint8), bitorder="little")
    assert bits.tolist() == (norms[5:145] <= np.median(norms) + 1).tolist() + [0] * 20


def test_bad_input_on_the_device_is_flagged(instance, backend):
    (prepared, target, columns, space), _ = instance
    options = {"last": 18, "count": 100, "capacity": 16}
    for bad in (
        search(prepared, jnp.asarray(target) * 2**31, columns, space, np.inf, **options),
        search(prepared, target, columns, space, jnp.asarray(np.nan), **options),
    ):
        assert (bad.ok, bad.count) == (False, 0)


@pytest.mark.parametrize(("weight", "ranks"), [(0, [0]), (3, [])])
def test_no_places_and_too_many(weight, ranks, backend):
    args = prepare([[10]]), [21], [[3], [4]], SparseVectors(2, weight, [1]), 1.5
    assert search(*args, capacity=2).ranks.tolist() == [*ranks, NONE, NONE][:2]
    assert sweep(*args).ranks.tolist() == ranks


def test_ranks_past_63_bits(rng, backend):
    space, columns = SparseVectors(1100, 6, [-2, -1, 1, 2]), rng.integers(0, 10**6, (1100, 3))
    rank = space.size - 5
    assert rank > 2**63
    target = np.asarray(space.to_dense(space.unrank(rank))) @ columns
    args = prepare(10**6 * np.eye(3)), target, columns, space, 1
    assert search(*args, start=rank - 50, count=99, capacity=2).ranks.tolist() == [rank, 2**64 - 1]
    assert sweep(*args, start=rank - 50).ranks.tolist() == [rank]


class TestSweep:
    @pytest.fixture(autouse=True)
    def small_batches(self, monkeypatch):
        for name, value in ("CPU_BATCH", 100), ("GPU_BATCH", 100), ("FIRST_CAPACITY", 16):
            monkeypatch.setattr(_sweep, name, value)

    def test_no_hit_is_lost_to_overflow(self, instance, backend):
        args, norms = instance
        found = sweep(*args, np.median(norms) + 1, last=18)
        assert found.ranks.tolist() == np.flatnonzero(norms <= np.median(norms) + 1).tolist()
        np.testing.assert_allclose(found.squared_norms, norms[found.ranks], 1e-9)
        assert (found.next_rank, found.finished) == (189, True)

    def test_it_stops_and_resumes(self, instance):
        args, norms = instance
        threshold, ranks, start = np.quantile(norms, 0.1), [], 3
        while start < 170:
            found = sweep(*args, threshold, last=18, start=start, stop=170, max_hits=4)
            assert len(found.ranks) == 4 or found.finished
            ranks, start = ranks + found.ranks.tolist(), found.next_rank
        assert ranks == [r for r in range(3, 170) if norms[r] <= threshold]

    def test_an_interrupt_loses_nothing(self, instance, monkeypatch):
        def first_batch_only(guesses, start, *rest):
            if start:
                raise KeyboardInterrupt
            return _search.find_hits(guesses, start, *rest)

        monkeypatch.setattr(_sweep, "find_hits", first_batch_only)
        args, norms = instance
        with pytest.warns(UserWarning, match="start=100"):
            found = sweep(*args, np.quantile(norms, 0.1), last=18)
        assert (
            found.ranks.tolist() == np.flatnonzero(norms[:100] <= np.quantile(norms, 0.1)).tolist()
        )
        assert (found.next_rank, found.finished) == (100, False)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"space": Combinations(2, 1)}, TypeError, "SparseVectors"),
        ({"space": SparseVectors(3, 1, [1])}, ValueError, "a row for each place"),
        ({"space": SparseVectors(2, 1, [1j])}, TypeError, "real numbers"),
        ({"target": [[1]]}, ValueError, "vmap"),
        ({"threshold": np.nan}, ValueError, "NaN"),
        ({"count": 2**31}, ValueError, "count must be from 0"),
        ({"start": -1}, ValueError, "start must be at least 0"),
        ({"space": SparseVectors(99, 6, [1]), "columns": [[1]] * 99}, ValueError, "use sweep"),
        ({"space": SparseVectors(30, 25, [1]), "columns": [[1]] * 30}, ValueError, "at most 24"),
    ],
)
def test_errors(change, error, message):
    args = {"target": [1], "columns": [[3], [4]], "space": SparseVectors(2, 1, [1]), "threshold": 1}
    with pytest.raises(error, match=message):
        search(prepare([[10]]), **args | change)


def test_errors_of_a_sweep():
    def run(target):
        return sweep(prepare([[10]]), target, [[3], [4]], SparseVectors(2, 1, [1]), 1)

    with pytest.raises(ValueError, match="too large"):
        run([2**60])
    with pytest.raises(TypeError, match="host step"):
        jax.jit(run)(np.ones(1))


@not_on_gpu
def test_reference_planted_secret(reference, backend):
    known = reference("lattice/toy_sparse_lwe.npz")
    r, k = int(known["r"]), int(known["last_k"])
    raw = lattice.qary_basis(known["A"][r:], known["q"], known["xi"])
    np.testing.assert_array_equal(raw, known["raw_basis"])
    threshold = lattice.chi_square_threshold(k, 1.5**0.5)
    assert threshold == pytest.approx(known["threshold_sq"], 1e-12)
    target, *columns = np.pad([known["b"], *known["A"][:r]], [(0, 0), (0, 32)])
    space = SparseVectors(r, known["d"], known["values"])
    for basis in lattice.lll(raw).basis, known["basis"]:
        hits = search(prepare(basis), target, columns, space, threshold, last=k)
        assert (hits.count, hits.ranks[0]) == (1, int(known["true_rank"]))
    every = sweep(prepare(known["basis"]), target, columns, space, np.inf, last=k)
    np.testing.assert_allclose(every.squared_norms, known["proj_sqnorm"], 1e-8)


@pytest.mark.gpu
def test_many_guesses_agree_with_the_cpu(rng):
    prepared, vectors = prepare(reduced_basis(rng, 90, 90)), rng.integers(0, 3329, (151, 90))

    def f(prepared, vectors, space):
        return search(prepared, vectors[0], vectors[1:], space, 6e5, last=77, capacity=2**14)

    space = SparseVectors(150, 3, [-1, 1])
    assert 0 < assert_backends_identical(f, prepared, vectors, space).count < space.size // 4
