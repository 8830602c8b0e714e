import functools
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxalg
from jaxalg._backend.devices import assumed_target, target
from jaxalg.lattice import babai, babai_projected, lll, prepare, profile, project
from jaxalg.lattice._babai.far import come_nearer, one_pass
from jaxalg.lattice._babai.near import chunks, remainder_gpu
from jaxalg.lattice._babai.near.remainder import left_by
from jaxalg.lattice._babai.projected import pass_on_grid
from jaxalg.testing import _assert_same_bits, assert_backends_identical
from tests import oracles
from tests.lattice.checks import reduced_basis
from tests.tiers import not_on_gpu, not_serial, on, smoke

BACKENDS = "portable", "serial", "gpu"

pytestmark = pytest.mark.exhaustive


def assert_is_babai(basis, targets, **options):
    nearest = jax.device_get(babai(prepare(basis), targets, **options))
    coefficients, norms = oracles.nearest_plane(basis.tolist(), targets.tolist(), **options)
    assert nearest.ok.all()
    assert nearest.coefficients.tolist() == coefficients
    basis = basis[-options.get("last", 0) :]
    vector = (nearest.coefficients.astype(object) @ np.vectorize(Fraction)(basis.tolist())).astype(
        float
    )
    np.testing.assert_allclose(nearest.vector, vector, rtol=0 if basis.dtype.kind == "i" else 1e-13)
    np.testing.assert_array_equal(nearest.residual, targets - nearest.vector)
    if "last" in options:
        np.testing.assert_allclose(nearest.squared_norm, norms, rtol=1e-9)
    else:
        np.testing.assert_allclose(nearest.squared_norm, (nearest.residual**2).sum(1), rtol=1e-14)


@pytest.mark.parametrize(("n", "d"), [(1, 1), smoke(3, 7)])
def test_targets_near_and_far(n, d, rng, backend):
    basis = reduced_basis(rng, n, d)
    distances = 10.0 ** np.repeat([-3, 2, 4, 7, 10, 13], 4)[:, None]
    assert_is_babai(
        basis, rng.normal(size=(24, n)) @ basis / 200 * distances + rng.normal(size=(24, d))
    )


def test_several_blocks_and_chunks(rng, backend, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 1)
    basis = reduced_basis(rng, 19, 19)
    targets = rng.normal(size=(131, 19)) * 10.0 ** rng.integers(0, 10, (131, 1))
    low = -(10 ** rng.integers(0, 8, (131, 19)))
    assert_is_babai(basis, targets, bounds=(low, low + 10 ** rng.integers(0, 9, 19)))


def test_several_blocks_without_bounds(rng):
    basis, y = reduced_basis(rng, 37, 37), rng.uniform(-99, 99, (9, 37))
    prepared = prepare(basis)
    nearest = babai_projected(prepared, y)
    residual = y - np.asarray(nearest.coefficients) @ (np.asarray(prepared._mu) + np.eye(37))
    assert np.abs(residual).max() < 0.5
    np.testing.assert_allclose(nearest.residual, residual, atol=1e-7)


def test_the_last_steps(rng, backend):
    targets = rng.integers(-99, 99, (40, 8)) * 10 ** rng.integers(0, 6, (40, 1))
    assert_is_babai(reduced_basis(rng, 7, 8), targets, last=3)


@pytest.mark.parametrize("slope", [1.5, 1.9])
def test_the_last_steps_of_a_steep_basis(slope, rng):
    """As for LWE with a modulus of 28 bits, where the residual is huge along the other rows."""
    lengths, rotation = (
        40 * slope ** np.arange(24)[::-1],
        np.linalg.qr(rng.normal(size=(24, 24))).Q,
    )
    basis = (np.tril(rng.uniform(-0.5, 0.5, (24, 24)), -1) + np.eye(24)) * lengths @ rotation
    basis, targets = basis.round().astype(int), rng.integers(0, 2**28, (50, 24))
    nearest = babai(prepare(basis), targets, last=12)
    coefficients, norms = oracles.nearest_plane(basis.tolist(), targets.tolist(), last=12)
    assert nearest.coefficients.tolist() == coefficients
    np.testing.assert_allclose(nearest.squared_norm, norms, 1e-7)


def test_a_high_dimension_where_small_targets_have_huge_coefficients(rng):
    lower = np.tril(rng.uniform(-0.5, 0.5, (520, 520)), -1) + np.eye(520)
    basis = np.rint(lower * 50 * 1.015 ** np.arange(520)[::-1]).astype(int)
    targets = rng.integers(0, 2**10, (3, 520))
    nearest = jax.device_get(babai(prepare(basis), targets))
    residual = targets - nearest.coefficients.astype(object) @ basis.astype(object)
    assert np.abs(nearest.coefficients).max() > 2**30
    assert nearest.residual.tolist() == residual.tolist()
    assert (2 * np.abs(residual) <= basis.diagonal()).all()


class TestFar:
    @pytest.mark.parametrize(("scale", "bits"), [(1, 47), (2**10, 47)], ids=["one limb", "several"])
    def test_plain_floats_settle_them(self, scale, bits, rng, backend):
        """The first pass cannot be sure of such coefficients, and no target is left to `refine`."""
        basis = np.tril(rng.integers(-1, 2, (6, 6)), -1) + 3 * np.eye(6, dtype=int)
        basis[:2, 0] = 3 * scale, scale
        planted = rng.integers(-(2**bits), 2**bits, (300, 6))
        planted[:, 0] = -(planted[:, 1] // 3)
        targets = planted @ basis + rng.integers(-1, 2, (300, 6))
        args = prepare(basis), targets.astype(float), None
        first = jax.jit(one_pass)(*args)
        found = jax.jit(come_nearer)(*args, first)
        assert not first.is_sure(args[0]).any() and found.is_sure(args[0]).all()
        assert found.coefficients.tolist() == oracles.nearest_plane(basis, targets)[0]

    @pytest.mark.exhaustive
    @pytest.mark.parametrize("moved", [0, 300])
    @not_serial
    def test_residuals_prove_a_pass_only_if_it_was_right(self, moved, rng, backend):
        basis = np.tril(rng.integers(-1, 2, (6, 6)), -1) + 3 * np.eye(6, dtype=int)
        targets = rng.integers(-(2**20), 2**20, (300, 6)) @ basis + rng.uniform(-0.4, 0.4, (300, 6))
        prepared, wrong = prepare(basis), targets + (np.arange(300) < moved)[:, None] * basis[2]
        first = jax.jit(one_pass)(prepared, wrong, None)
        rest = left_by(prepared, targets, first.remainder.vector)
        doubtful = first._replace(remainder=rest, error=first.error + 1)
        found = jax.jit(come_nearer)(prepared, targets, None, doubtful)
        assert found.passes == 1 + bool(moved) and found.is_sure(prepared).all()
        assert found.coefficients.tolist() == oracles.nearest_plane(basis, targets)[0]

    @pytest.mark.parametrize("bounds", [None, on("gpu", (-(2**23), None))])
    @not_serial
    def test_projected_ones_have_the_bits_of_the_slow_way(self, bounds, rng, backend):
        """Far targets among many near ones are too few for a pass of their own."""
        prepared, y = prepare(reduced_basis(rng, 19, 19)), rng.uniform(-9, 9, (330, 19))
        far, mixed = y * 2.0 ** rng.integers(0, 26, (330, 1)), y.copy()
        mixed[:10] = far[:10]
        found = [babai_projected(prepared, x, bounds=bounds) for x in (far, mixed)]
        assert found[0].ok[:10].all() and np.abs(found[0].coefficients[:10]).max() > 2**23
        _assert_same_bits(*jax.tree.map(lambda x: x[:10], found))

    def test_a_short_row_beside_a_long_one(self):
        nearest = babai(prepare([[2**40, 0], [0, 1]]), [[0, 2**24], [2**51 + 5, 1 - 2**52]])
        assert nearest.coefficients.tolist() == [[0, 2**24], [2**11, 1 - 2**52]]

    def test_a_modulus_of_32_bits_in_dimension_1024(self, rng):
        """The profile of LLL: rows of length q, a slope, and rows of length 1."""
        lengths = np.clip(2.0**32 * 1.04 ** (230 - np.arange(1024)), 1, 2**32 - 5).round()
        lower = (
            np.tril(rng.uniform(-0.5, 0.5, (1024, 1024)), -1) * (np.arange(1024) >= 230)[:, None]
        )
        order = rng.permutation(1024)
        basis = np.trunc((lower + np.eye(1024)) * lengths).astype(int)[:, order]
        prepared, targets = prepare(basis), rng.uniform(0, 2**12, (4, 1024))
        np.testing.assert_allclose(profile(prepared), lengths, 1e-14)
        nearest = jax.device_get(babai(prepared, targets))
        assert nearest.ok.all() and np.abs(nearest.coefficients).max() > 2**40
        assert (nearest.coefficients @ basis == nearest.vector).all()  # modulo 2**64
        assert (2 * np.abs(nearest.residual[:, np.argsort(order)]) <= lengths).all()


@pytest.mark.plain
def test_gram_schmidt_data_has_full_precision(rng):
    """Tie widths count on it. Reflecting a triangular basis leaves its data known exactly."""
    lower = np.tril(rng.integers(-99, 99, (16, 16)), -1) + 200 * np.eye(16, dtype=int)
    lower *= 3 ** np.arange(16)[::-1]
    normal = rng.integers(1, 9, 16)
    mirror = normal @ normal * np.eye(16, dtype=int) - 2 * np.outer(normal, normal)
    prepared = prepare(lower @ mirror)
    assert np.abs(prepared._mu - np.tril(lower / lower.diagonal(), -1)).max() < 2**-51


@pytest.mark.xdist_group("bounds")
class TestBounds:
    def test_with_ties(self, rng, backend):
        basis = np.tril(rng.integers(-3, 4, (5, 5)), -1) + np.diag([6, 14, 2, 10, 6])
        assert_is_babai(basis, rng.integers(-40, 40, (200, 5)), bounds=([-3, 0, 1, -2, 2], 2))

    def test_far_outside_the_box(self, rng, backend):
        targets = rng.integers(-99, 99, (200, 5)) * 10 ** rng.integers(0, 9, (200, 1))
        assert_is_babai(reduced_basis(rng, 5, 5), targets, bounds=([-8] * 5, 7))

    def test_open_fractional_and_empty(self):
        prepared, targets = prepare(np.eye(2)), np.array([[-5.2, 9.7]] * 3)
        for bounds in (None, 3.9), (-np.inf, 3):
            assert babai(prepared, targets, bounds=bounds).coefficients.tolist() == [[-5, 3]] * 3
        low = jnp.array([[-1.5], [3.5], [np.nan]])
        for f in babai, babai_projected:
            nearest = f(prepared, targets, bounds=(low, 3.9))
            assert nearest.coefficients.tolist() == [[-1, 3], [0, 0], [0, 0]]
            assert nearest.ok.tolist() == [True, False, False]


@pytest.mark.parametrize("form", ["gram", "covariance"])
def test_another_inner_product(form, rng):
    factor = reduced_basis(rng, 4, 4) @ np.tri(4)
    gram, targets = factor @ factor.T, rng.normal(size=(30, 4)) * 1000
    metric = {form: gram if form == "gram" else np.linalg.inv(gram)}
    for basis in None, lll(**metric).basis:
        rows = np.eye(4, dtype=int) if basis is None else basis
        coefficients, norms = oracles.nearest_plane(rows.tolist(), targets, gram=gram)
        nearest = babai(prepare(basis, **metric), targets)
        assert nearest.coefficients.tolist() == coefficients
        np.testing.assert_array_equal(nearest.vector, coefficients @ rows)
        np.testing.assert_allclose(nearest.squared_norm, norms, rtol=1e-10)


@pytest.mark.xdist_group("projected")
class TestProjected:
    @pytest.mark.parametrize("options", [on("portable gpu", {}), {"bounds": (-3, 500)}])
    @not_on_gpu
    def test_it_equals_babai(self, options, rng, backend):
        """The diagonal makes many ties, and the larger targets need more than one pass."""
        basis = np.tril(rng.integers(-3, 4, (7, 7)), -1) + np.diag([3, 1, 6, 14, 2, 10, 6])
        targets = rng.integers(-99, 99, (200, 7)) * 7 ** rng.integers(0, 6, (200, 1))
        prepared = prepare(basis @ np.linalg.matrix_power(np.roll(np.eye(7, dtype=int), 1, 0), 3))
        coordinates = project(prepared, np.roll(targets, -3, 1), last=5)
        nearest = jax.device_get(babai_projected(prepared, coordinates, **options))
        coefficients, norms = oracles.nearest_plane(basis.tolist(), targets.tolist(), 5, **options)
        assert nearest.ok.all()
        assert nearest.coefficients.tolist() == coefficients
        lengths = nearest.residual * profile(prepared)[2:]
        for found in nearest.squared_norm, (lengths**2).sum(axis=1):
            np.testing.assert_allclose(found, norms, rtol=1e-9, atol=1e-5)

    @not_serial
    def test_coordinates_that_cannot_be_settled_are_flagged(self, backend):
        prepared = prepare([[3, 1], [-1, 4]])
        tie = [3 * 2.0**40 + 1.5, 2.0**40 + 0.5]  # too far out to tell from its neighbours
        targets = jnp.array([[7, 9], [np.nan, 0], [0, -np.inf], [2.0**60, 0], tie])
        nearest = babai_projected(prepared, project(prepared, targets))
        assert nearest.ok.tolist() == [True] + [False] * 4
        assert nearest.coefficients.tolist() == [[3, 2]] + [[0, 0]] * 4
        np.testing.assert_allclose(nearest.squared_norm, [4] + [np.inf] * 4, 1e-9)


@pytest.mark.xdist_group("walls")
class TestNearWalls:
    """Large coefficients add up the errors of the grid, which a first pass must own up to."""

    @staticmethod
    def draw(rng, gaps):
        """Each target is a gap away from a wall or two of its cell."""
        basis, shape = reduced_basis(rng, 11, 11), (len(gaps), 11)
        cell = np.linalg.qr(basis.T)[0].T * profile(basis)[:, None]
        walls = rng.choice([-0.5, 0.5], shape) + rng.choice([-1, 1], shape) * gaps[:, None]
        inside = np.where(rng.random(shape) < 0.2, walls, rng.uniform(-0.4, 0.4, shape))
        return basis, rng.integers(-3000, 3000, shape) @ basis + inside @ cell

    @not_serial
    def test_decisions_closer_than_the_grid(self, rng, backend):
        basis, targets = self.draw(rng, np.full(300, 2.0**-29))
        prepared, expected = prepare(basis), oracles.nearest_plane(basis.tolist(), targets)[0]
        for nearest in (
            babai(prepared, targets),
            babai_projected(prepared, project(prepared, targets)),
        ):
            assert nearest.coefficients.tolist() == expected

    def test_a_kernel_settles_them_in_one_pass(self, rng, backend):
        basis, targets = self.draw(rng, np.full(300, 2.0**-29))
        prepared, expected = prepare(basis), oracles.nearest_plane(basis.tolist(), targets)[0]
        (c, _, _, sure), _ = jax.jit(pass_on_grid)(prepared, project(prepared, targets), None)
        right = (c == np.array(expected)).all(axis=1)
        assert right[sure].all()
        assert not right.all() if "portable" in backend else sure.all()

    @pytest.mark.backends("gpu")
    def test_all_bits_agree_whichever_pass_decides(self, rng, backend):
        basis, targets = self.draw(rng, 2.0 ** rng.uniform(-45, -22, 300))
        prepared = prepare(basis)

        def every_form():
            y = project(prepared, targets)
            bounded = babai_projected(prepared, y, bounds=(-2900, None))
            return babai(prepared, targets), bounded

        found = every_form()
        with jax.default_device(jax.devices("cpu")[0]), jaxalg.implementation("xla"):
            prepared = jax.device_get(prepared)
            _assert_same_bits(every_form(), found)


class TestFewTies:
    BACKENDS = "serial", "gpu"

    def test_a_kernel_settles_them(self, rng, backend, monkeypatch):
        monkeypatch.setattr("jaxalg.lattice._babai.babai.correct_rows", lambda *args: args[2])
        basis = np.tril(rng.integers(-3, 4, (5, 7)), -1) + np.eye(5, 7, dtype=int) * 6
        mirror = 7 * np.eye(7, dtype=int) - 2  # which leaves the projection something to round
        targets = rng.uniform(-99, 99, (333, 7))
        targets[::37] = rng.integers(-(10**9), 10**9, (9, 5)) @ basis + basis[4] / 2 + basis[1] / 2
        assert_is_babai(basis @ mirror, targets @ mirror)


@pytest.mark.backends("serial", "gpu")
def test_several_panels_of_vectors(rng, backend, monkeypatch):
    monkeypatch.setattr(remainder_gpu, "PANEL", 2)
    assert_is_babai(reduced_basis(rng, 9, 22), rng.normal(size=(35, 22)) * 1e4)


@pytest.mark.parametrize("axes", [(0, None), (0, 0), (None, 0)])
def test_vmap_lengthens_the_batch(axes, rng):
    prepared = prepare(reduced_basis(rng, 3, 3))
    args = rng.integers(-(10**7), 10**7, (4, 2, 3)), -rng.integers(0, 10**5, (4, 3))
    args = [x if axis == 0 else x[0] for x, axis in zip(args, axes, strict=True)]

    def f(targets, low):
        return babai(prepared, targets, bounds=(low, None))

    targets, low = np.broadcast_arrays(args[0], args[1][..., None, :])
    _assert_same_bits(jax.vmap(f, axes)(*args), f(targets, low))
    assert "i64[8,3]" in str(jax.make_jaxpr(jax.vmap(f, axes))(*args))


@pytest.mark.plain
@pytest.mark.xdist_group("babai")
class TestOneShape:
    """These share a compilation."""

    def test_ties_go_to_even(self, rng, backend):
        assert_is_babai(98 * np.eye(6, dtype=int), 49 * rng.integers(-99, 99, (300, 6)))

    def test_ties_in_every_coordinate(self, rng, backend):
        basis = np.tril(rng.integers(-3, 4, (6, 6)), -1) + np.diag([6, 14, 2, 10, 6, 2])
        assert_is_babai(basis, rng.integers(-(10**6), 10**6, (300, 6)))

    def test_ties_that_are_not_along_an_axis(self, rng, backend):
        basis = reduced_basis(rng, 6, 6)
        assert_is_babai(basis, rng.integers(-99, 99, (300, 6)) @ basis + basis[5] / 2)

    def test_targets_just_off_a_tie(self, rng, backend):
        nudges = rng.choice([-1, 1], (300, 6)) * 2.0**-34
        assert_is_babai(98 * np.eye(6, dtype=int), 49 * rng.integers(-99, 99, (300, 6)) + nudges)

    def test_an_unreduced_q_ary_basis(self, rng, backend):
        q, basis = 3329, np.eye(6, dtype=int)
        basis[3:, :3], basis[:3, :3] = rng.integers(0, q, (3, 3)), q * basis[:3, :3]
        assert_is_babai(basis, rng.integers(-q, q, (300, 6)))

    def test_a_result_does_not_depend_on_its_batch(self, rng, backend):
        prepared = prepare(reduced_basis(rng, 6, 6))
        targets = rng.normal(size=(300, 6)) * 10.0 ** rng.integers(0, 18, (300, 1))
        order = rng.permutation(300)
        shuffled = jax.tree.map(lambda x: x[order], babai(prepared, targets))
        _assert_same_bits(babai(prepared, targets[order]), shuffled)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@not_on_gpu
def test_real_bases(scale, rng, backend):
    assert_is_babai(
        (rng.normal(size=(5, 5)) + 3 * np.eye(5)) * scale, rng.normal(size=(50, 5)) * 1e3 * scale
    )


def test_a_real_basis_settles_ties_that_its_rounded_vectors_blur(rng):
    basis = rng.normal(size=(5, 5)) + 3 * np.eye(5)
    planted = rng.integers(-(10**4), 10**4, (50, 5))
    nearest = babai(prepare(basis), planted @ basis + basis[4] / 2)
    assert nearest.ok.all()
    assert nearest.coefficients[:, 4].tolist() == (planted[:, 4] + planted[:, 4] % 2).tolist()


def test_targets_that_cannot_be_settled_are_flagged(backend):
    targets = jnp.array([[7, 9], [np.nan, 0], [0, -np.inf], [2.0**60, 0]])
    nearest = babai(prepare([[3, 1], [-1, 4]]), targets)
    assert nearest.ok.tolist() == [True, False, False, False]
    assert nearest.vector.tolist() == [[7, 11], [0, 0], [0, 0], [0, 0]]
    assert nearest.squared_norm.tolist() == [4, np.inf, np.inf, np.inf]


@pytest.mark.parametrize("shape", [(2,), (0, 2), (2, 3, 2)])
def test_batch_shapes(shape):
    nearest = babai(prepare([[3, 1]]), jnp.ones(shape, jnp.float32))
    batch = shape[:-1]
    assert [x.shape for x in nearest] == [(*batch, 1), shape, shape, batch, batch]


def test_derivatives_equal_differences():
    prepared = prepare([[3, 1, 0], [-1, 4, 2]], gram=[[2, 1, 0], [1, 3, 1], [0, 1, 5]])

    def f(target):
        results = [babai(prepared, target, last=last) for last in (None, 1)]
        results += [babai_projected(prepared, project(prepared, target))]
        return jnp.concatenate([jnp.append(x.residual, x.squared_norm) for x in results])

    target, f = jnp.array([10.4, 13.1, 5.3]), jax.jit(f)
    differences = [(f(target + step) - f(target - step)) * 32 for step in jnp.eye(3) / 64]
    np.testing.assert_allclose(jax.jacrev(f)(target).T, differences, atol=1e-7)


def test_second_derivatives_under_scan():
    prepared = prepare([[3, 0], [1, 4]])

    def log_norm(t):
        return jnp.log(babai(prepared, t * jnp.ones(2)).squared_norm)  # log(2 t**2)

    curvature = jax.jit(jax.hessian(lambda t: jax.lax.map(log_norm, t[None])[0]))(0.25)
    assert curvature == pytest.approx(-32)


def test_gradient_of_the_squared_norm():
    prepared = prepare([[3, 1], [-1, 4]])
    derivative = jax.grad(lambda target: babai(prepared, target).squared_norm)(
        jnp.array([10.5, 13.0])
    )
    assert derivative.tolist() == [1, 2]


@pytest.mark.plain
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: prepare([1, 2]), ValueError, r"shape \(n, d\)"),
        (lambda: prepare([[1], [2]]), ValueError, "dependent"),
        (lambda: prepare([[1, 2], [2, 4]]), ValueError, "row 1 lies in the span"),
        (lambda: prepare([[1, 2], [0, 0]]), ValueError, "row 1 of basis is zero"),
        (lambda: prepare([[2**52]]), ValueError, "too large"),
        (lambda: prepare([[2**2000]]), ValueError, "too large"),
        (lambda: prepare([[np.nan]]), ValueError, "basis holds NaN"),
        (lambda: prepare([[1j]]), TypeError, "real numbers"),
        (lambda: prepare([[1, 2], [3]]), TypeError, "rows of equal length"),
        (lambda: prepare([[2**60, 1], [1, 2**60]]), ValueError, "divide the basis"),
        (lambda: jax.jit(prepare)(np.eye(1025)), ValueError, "host step"),
        (lambda: prepare(), TypeError, "give a basis"),
        (lambda: prepare(gram=[[1]], covariance=[[1]]), TypeError, "not both"),
        (lambda: prepare(gram=[[1, 2], [2, 1]]), ValueError, "gram must be positive definite"),
        (lambda: prepare(covariance=[[1, 1], [1, 1]]), ValueError, "positive definite"),
        (lambda: prepare(covariance=[[2, 1], [0, 2]]), ValueError, "symmetric"),
        (lambda: prepare(gram=[[1, 0]]), ValueError, "square"),
        (lambda: prepare([[1, 2]], gram=[[1]]), ValueError, "basis has shape"),
        (lambda: prepare(gram=[[1e99]]), ValueError, "longer than"),
        (lambda: babai(prepare([[1]]), [1], last=2), ValueError, "last must be from 1 to 1"),
        (lambda: babai(prepare([[1]]), [1], bounds=3), TypeError, "a pair"),
        (lambda: babai(prepare([[1]]), [1], bounds=(0.2, 0.8)), ValueError, "an integer from"),
        (lambda: babai(prepare([[1]]), [1], bounds=(0, [1, 2])), ValueError, "do not fit"),
        (lambda: babai_projected(prepare([[1]]), [1, 2]), ValueError, "1 <= k <= 1"),
        (lambda: babai(np.eye(2), [1, 2]), TypeError, "lattice.prepare"),
        (lambda: babai(prepare(np.eye(2)), [1, 2, 3]), ValueError, r"\(..., 2\)"),
        (lambda: babai(prepare(np.eye(2)), [1, np.inf]), ValueError, "finite"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def through_coordinates(prepared, targets):
    coordinates = project(prepared, targets)
    return coordinates, babai_projected(prepared, coordinates)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("n", "scale", "decode"),
    [
        (300, 1, babai),
        (131, np.pi, functools.partial(babai, last=65, bounds=(-99, 7))),
        (131, 1, through_coordinates),
    ],
)
def test_many_targets_agree_with_the_cpu(n, scale, decode, rng):
    basis = reduced_basis(rng, n, n + 3) * scale
    targets = rng.normal(size=(5000, n + 3)) * 10.0 ** rng.integers(-320, 19, (5000, 1))
    targets[::2] = rng.normal(size=(2500, n + 3)) * 10.0 ** rng.integers(0, 14, (2500, 1))
    assert_backends_identical(decode, prepare(basis), targets)


@pytest.mark.gpu
def test_the_products_of_older_cards(rng):
    prepared, targets = prepare(reduced_basis(rng, 40, 40)), rng.normal(size=(99, 40)) * 1e4
    with assumed_target(target()._replace(capability=(8, 0))):
        assert_backends_identical(babai, prepared, targets)
