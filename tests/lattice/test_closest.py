import itertools
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg.lattice import babai, beam, closest, level_norms, prepare
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.lattice.checks import reduced_basis
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"
D4 = np.array([[2, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]])

pytestmark = pytest.mark.exhaustive


def assert_finds(f, basis, targets, k, gram=None, bounds=None, rtol=0):
    found = jax.device_get(f(prepare(basis, gram=gram), targets, k, bounds=bounds))
    assert found.ok.all()
    assert (found.squared_norm[:, 1:] >= found.squared_norm[:, :-1]).all()
    np.testing.assert_allclose(found.vector, found.coefficients @ basis, rtol)
    for i, target in enumerate(targets):
        own = {"bounds": [np.broadcast_to(x, targets.shape)[i] for x in bounds]} if bounds else {}
        expected = getattr(oracles, f.__name__)(basis, target, k, gram=gram, **own)
        padding = [(np.inf, [0] * len(basis))] * (k - len(expected))
        norms, coefficients = zip(*expected, *padding, strict=True)
        assert found.coefficients[i].tolist() == list(coefficients)
        np.testing.assert_allclose(found.squared_norm[i], np.array(norms, float), rtol)


@pytest.mark.plain
@pytest.mark.xdist_group("closest")
class TestOneShape:
    """These share a compilation."""

    @pytest.mark.parametrize("f", [closest, beam])
    def test_near_and_far(self, f, rng, backend):
        targets = rng.integers(-999, 999, (12, 4)) * 10 ** np.arange(12)[:, None]
        assert_finds(f, rng.integers(-99, 99, (4, 4)), targets, 5)

    @pytest.mark.parametrize("basis", [2 * np.eye(4, dtype=int), D4, 7 * D4[::-1]])
    def test_equal_norms_go_in_lexicographic_order(self, basis, rng, backend):
        far = rng.integers(-(10**9), 10**9, (12, 4)) @ basis
        assert_finds(closest, basis, far + rng.integers(-2, 3, (12, 4)) @ basis / 2, 5)

    def test_targets_just_off_a_tie(self, rng, backend):
        targets = 49 * rng.integers(-9, 9, (12, 4)) + rng.integers(-9, 9, (12, 4)) * 2.0**-30
        assert_finds(closest, 98 * np.eye(4, dtype=int), targets, 5, rtol=1e-15)

    def test_a_skewed_basis_takes_large_offsets(self, rng, backend):
        skew = np.tril(rng.integers(-300, 300, (4, 4)), -1) + np.eye(4, dtype=int)
        assert_finds(closest, skew @ reduced_basis(rng, 4, 4), rng.integers(0, 999, (12, 4)), 5)

    def test_past_its_budget_a_target_keeps_the_best_so_far(self, rng, backend):
        prepared, targets = prepare(rng.integers(-99, 99, (4, 4))), rng.normal(size=(12, 4)) * 999
        cut = [closest(prepared, targets, 5, max_nodes=x) for x in (1, 16, 32, 10**30)]
        assert [int(x.ok.sum()) for x in cut[::3]] == [0, 12] and not cut[1].ok.all()
        np.testing.assert_array_equal(cut[0].vector[:, 0], babai(prepared, targets).vector)
        for less, more in itertools.pairwise(cut):
            assert (more.squared_norm <= less.squared_norm).all()
            assert (less.squared_norm == more.squared_norm)[less.ok].all()

    @pytest.mark.parametrize("f", [closest, beam])
    def test_unusable_targets_are_flagged(self, f, backend):
        targets = jnp.ones((12, 4)).at[:3, 1].set(jnp.array([np.nan, -np.inf, 2.0**52]))
        found = f(prepare(D4), targets, 5)
        assert found.ok.tolist() == [False] * 3 + [True] * 9
        assert not found.vector[:3].any() and (found.squared_norm[:3] == np.inf).all()

    def test_norms_that_floats_cannot_order_are_flagged(self, backend):
        """One long row's part of the norm swamps that of the short rows."""
        targets = np.full((12, 4), 0.25) + np.outer(np.arange(12) % 2, [0, 0, 0, 2**28])
        found = closest(prepare(np.diag([1, 1, 1, 2**30])), targets, 5, max_nodes=10**5)
        assert found.ok.tolist() == [True, False] * 6


@pytest.mark.parametrize("f", [closest, beam])
def test_a_box_for_each_target_with_few_points_or_many(f, rng, backend):
    low = rng.integers(-3, 3, (40, 3))
    targets = rng.integers(-99, 99, (40, 3)) * 10 ** rng.integers(0, 4, (40, 1))
    bounds = low, low + rng.integers(0, 2, (40, 3)) * rng.integers(1, 6, (40, 1))
    assert_finds(f, rng.integers(-30, 30, (3, 3)), targets, 6, bounds=bounds)


def test_a_weak_channel_takes_the_smaller_spheres(rng, backend):
    basis = rng.integers(-99, 99, (7, 7))
    basis[4:] = rng.integers(-1, 2, (3, 4)) @ basis[:4] // 2 + rng.integers(-3, 4, (3, 7))
    targets = rng.integers(0, 4, (20, 7)) @ basis + rng.integers(-9, 9, (20, 7))
    assert not closest(prepare(basis), targets, 3, bounds=(0, 3), max_nodes=16 * 7).ok.all()
    assert_finds(closest, basis, targets, 3, bounds=(0, 3))


def test_a_beam_of_several_rounds(rng, backend):
    assert_finds(beam, rng.integers(-999, 999, (2, 2)), rng.integers(0, 10**6, (2, 2)), 70)


def test_ties_of_a_gram_matrix(rng, backend):
    gram, targets = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]]), rng.integers(-9, 9, (20, 3)) / 2
    assert_finds(closest, np.eye(3, dtype=int), targets, 7, gram=gram, rtol=1e-14)


@pytest.mark.parametrize(("n", "d"), [(1, 1), (3, 6)])
@pytest.mark.parametrize("f", [closest, beam])
@not_on_gpu
def test_real_bases(f, n, d, rng, backend):
    assert_finds(
        f, rng.normal(size=(n, d)), rng.normal(size=(1 + 4 * n // 3 * 2, d)), n, rtol=1e-12
    )


@pytest.mark.backends("gpu")
def test_a_beam_of_one_is_babai_also_past_shared_memory(rng, backend):
    prepared = prepare(reduced_basis(rng, 130, 131))
    targets = rng.integers(-(10**9), 10**9, (50, 131))
    nearest = babai(prepared, targets)
    np.testing.assert_array_equal(beam(prepared, targets, 1).vector[:, 0], nearest.vector)
    found = closest(prepared, nearest.vector + rng.uniform(-9, 9, (50, 131)))
    assert found.ok.all()
    np.testing.assert_array_equal(found.coefficients[:, 0], nearest.coefficients)


@pytest.mark.parametrize("shape", [(2,), (0, 2), (2, 3, 2)])
def test_batch_shapes_and_pickles(shape):
    found, batch = closest(prepare([[3, 1]]), jnp.ones(shape, jnp.float32), 4), shape[:-1]
    shapes = [(*batch, 4, 1), (*batch, 4, 2), (*batch, 4), batch]
    assert [x.shape for x in jax.tree.leaves(found)] == shapes
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.plain
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda p: closest(p, [1], 0), ValueError, "k must be from 1 to 4096"),
        (lambda p: beam(p, [1], 4097), ValueError, "width must be from 1 to 4096"),
        (lambda p: closest(p, [1], max_nodes=0), ValueError, "max_nodes must be at least 1"),
        (lambda p: closest(p, [1], bounds=(2, 1)), ValueError, "an integer from"),
        (lambda p: beam(p, [1, 2], 1), ValueError, r"\(..., 1\)"),
        (lambda p: closest([[1]], [1]), TypeError, "lattice.prepare"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(prepare([[1]]))


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "integral"), [(9, False), (45, True)])
def test_many_targets_agree_with_the_cpu(n, integral, rng):
    basis = reduced_basis(rng, n, n + 1) // 16 * (1 if integral else np.pi)
    targets = rng.normal(size=(600, n + 1)) * 10.0 ** rng.integers(-320, 19, (600, 1))
    targets[::2] = rng.integers(-9, 9, (300, n + 1)) * 10.0 ** rng.integers(0, 12, (300, 1))

    def every_form(p, targets):
        return closest(p, targets, 3, max_nodes=5000), beam(p, targets, 50, bounds=(-99, 1))

    assert_backends_identical(every_form, prepare(basis), targets)


@not_on_gpu
def test_the_last_rows_are_searched_as_their_projections_would_be(rng, backend):
    basis, targets = rng.integers(-9, 10, (5, 6)), rng.normal(size=(8, 6)) * 30
    frame = np.linalg.qr(basis.T)[0][:, 2:]
    found = jax.device_get(closest(prepare(basis), targets, 3, last=3, bounds=(-9, 9)))
    expected = closest(prepare(basis[2:] @ frame), targets @ frame, 3, bounds=(-9, 9))
    assert found.ok.all() and (found.coefficients == expected.coefficients).all()
    assert (found.vector == found.coefficients @ basis[2:]).all()
    np.testing.assert_allclose(found.squared_norm, expected.squared_norm, rtol=1e-11)


@not_on_gpu
def test_level_norms_against_brute_force(rng, backend):
    basis, targets = rng.normal(size=(4, 5)), 3 * rng.normal(size=(2, 3, 5))
    low, high = np.array([0, -2, 1, 0]), np.array([3, 1, 1, 2])
    points = np.array(list(itertools.product(*map(range, low, high + 1))))
    norms = ((targets[..., None, :] - points @ basis) ** 2).sum(axis=-1)
    has_level = points.T[:, None] == (low[:, None] + np.arange(4))[..., None]
    expected = np.where(has_level, norms[..., None, None, :], np.inf).min(axis=-1)
    found = level_norms(prepare(basis), targets, (low, high))
    assert found.ok.all()
    np.testing.assert_allclose(found.squared_norm, expected, rtol=1e-12)
    assert not level_norms(prepare(basis), targets, (low, high), max_nodes=1).ok.any()
    with pytest.raises(ValueError, match="at most 256"):
        level_norms(prepare(basis), targets, (0, None))
