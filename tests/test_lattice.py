from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg.lattice import babai, prepare
from jaxalg.testing import _assert_same_bits, assert_backends_identical
from tests import oracles

BACKENDS = "portable", "serial", "gpu", "gpu_portable"


def reduced_basis(rng, n, d):
    return rng.integers(-20, 21, (n, d)) + round(40 * d**0.5) * np.eye(n, d, dtype=int)


def assert_is_babai(basis, targets):
    nearest = jax.device_get(babai(prepare(basis), targets))
    assert nearest.ok.all()
    assert nearest.coefficients.tolist() == oracles.nearest_plane(basis.tolist(), targets.tolist())
    vector = (nearest.coefficients.astype(object) @ np.vectorize(Fraction)(basis.tolist())).astype(
        float
    )
    np.testing.assert_allclose(nearest.vector, vector, rtol=0 if basis.dtype.kind == "i" else 1e-13)
    np.testing.assert_array_equal(nearest.residual, targets - nearest.vector)
    np.testing.assert_allclose(nearest.squared_norm, (nearest.residual**2).sum(axis=1), rtol=1e-14)


@pytest.mark.parametrize(("n", "d"), [(1, 1), (3, 7), (19, 19)])
def test_targets_near_and_far(n, d, rng, backend):
    basis = reduced_basis(rng, n, d)
    distances = 10.0 ** np.repeat([-3, 2, 4, 7, 10, 13], 4)[:, None]
    assert_is_babai(
        basis, rng.normal(size=(24, n)) @ basis / 200 * distances + rng.normal(size=(24, d))
    )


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
def test_real_bases(scale, rng, backend):
    assert_is_babai(
        (rng.normal(size=(5, 5)) + 3 * np.eye(5)) * scale, rng.normal(size=(50, 5)) * 1e3 * scale
    )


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


def test_gradient_of_the_squared_norm():
    prepared = prepare([[3, 1], [-1, 4]])
    slope = jax.grad(lambda target: babai(prepared, target).squared_norm)(jnp.array([10.5, 13.0]))
    assert slope.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: prepare([1, 2]), ValueError, r"shape \(n, d\)"),
        (lambda: prepare([[1], [2]]), ValueError, "dependent"),
        (lambda: prepare([[1, 2], [2, 4]]), ValueError, "row 1 lies in the span"),
        (lambda: prepare([[1, 2], [0, 0]]), ValueError, "row 1 of basis is zero"),
        (lambda: prepare([[2**52]]), ValueError, "too large"),
        (lambda: prepare([[2**2000]]), ValueError, "too large"),
        (lambda: prepare([[np.nan]]), ValueError, "finite"),
        (lambda: prepare([[1j]]), TypeError, "real numbers"),
        (lambda: prepare([[1, 2], [3]]), TypeError, "rows of equal length"),
        (lambda: jax.jit(prepare)(np.eye(2)), TypeError, "host step"),
        (lambda: babai(np.eye(2), [1, 2]), TypeError, "lattice.prepare"),
        (lambda: babai(prepare(np.eye(2)), [1, 2, 3]), ValueError, r"\(..., 2\)"),
        (lambda: babai(prepare(np.eye(2)), [1, np.inf]), ValueError, "finite"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "name",
    [
        "babai_n16_q97", "babai_n64_q3329", "babai_n80_q28bit", "babai_n256_q3329_zshape",
        "ties_Z4x98", "ties_qary16_q7",
    ],
)  # fmt: skip
def test_reference_lattices(name, reference, backend):
    known = reference(f"lattice/{name}.npz")
    nearest = babai(prepare(known["basis"]), known["targets"])
    assert nearest.ok.all()
    np.testing.assert_array_equal(nearest.coefficients, known["coeffs"])
    np.testing.assert_array_equal(nearest.residual, known["residual"])


def test_reference_cases(reference, backend):
    for case in (case for case in reference("lattice/cases.json") if "basis" in case):
        if "coeffs" not in case:
            with pytest.raises(ValueError, match="dependent"):
                prepare(case["basis"])
            continue
        nearest = babai(prepare(case["basis"]), case["target"])
        assert nearest.ok == (max(case["target"]) < 2**52)
        if nearest.ok:
            assert [nearest.coefficients.tolist(), nearest.vector.tolist()] == [
                case["coeffs"],
                case["vector"],
            ]


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "integral"), [(64, True), (100, False), (300, True)])
def test_many_targets_agree_with_the_cpu(n, integral, rng):
    basis = reduced_basis(rng, n, n + 3) * (1 if integral else np.pi)
    targets = rng.normal(size=(5000, n + 3)) * 10.0 ** rng.integers(-320, 19, (5000, 1))
    targets[::2] = rng.normal(size=(2500, n + 3)) * 10.0 ** rng.integers(0, 14, (2500, 1))
    assert_backends_identical(babai, prepare(basis), targets)
