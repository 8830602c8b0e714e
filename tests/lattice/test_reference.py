import jax
import numpy as np
import pytest

from jaxalg.lattice import babai, babai_projected, beam, closest, lll, prepare, project
from tests import tiers
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"


@pytest.mark.parametrize(
    "name",
    [
        *(
            tiers.on("portable serial", x)
            for x in ("babai_n16_q97", "babai_n64_q3329", "ties_Z4x98")
        ),
        *["babai_n80_q28bit", "babai_n256_q3329_zshape", "ties_qary16_q7"],
    ],
)
@not_on_gpu
def test_reference_lattices(name, reference, backend):
    known = reference(f"lattice/{name}.npz")
    prepared = prepare(known["basis"])
    nearest = babai(prepared, known["targets"])
    assert nearest.ok.all()
    np.testing.assert_array_equal(nearest.coefficients, known["coeffs"])
    np.testing.assert_array_equal(nearest.residual, known["residual"])
    projected = babai_projected(prepared, project(prepared, known["targets"]))
    np.testing.assert_array_equal(projected.coefficients, known["coeffs"])


@tiers.not_on_gpu
def test_reference_bounds(reference, backend):
    known = reference("lattice/boxed_gptq_n16.npz")
    for prepared, targets in (prepare(known["R"].T), "targets"), (prepare(gram=known["H"]), "W"):
        nearest = babai(prepared, known[targets], bounds=(known["lo"], known["hi"]))
        np.testing.assert_array_equal(nearest.coefficients, known["coeffs"])


def test_reference_ambiguities(reference):
    for known in reference("lattice/gnss_rtklib.json"):
        covariance, target = known["covariance"], known["float_solution"]
        plain = babai(prepare(covariance=covariance), target)
        best = babai(prepare(lll(covariance=covariance).basis, covariance=covariance), target)
        assert plain.vector.tolist() == known["babai_no_reduction"]
        assert best.vector.tolist() == known["ils_best"]
        costs = known["babai_no_reduction_cost"], known["lll_babai_cost"]
        np.testing.assert_allclose([plain.squared_norm, best.squared_norm], costs, 1e-7)


@tiers.not_on_gpu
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


@not_on_gpu
def test_reference_far_targets(reference, backend):
    known = reference("lattice/far_targets.npz")
    for kind in "", "tie_":
        nearest = babai(prepare(known[f"{kind}basis"]), known[f"{kind}targets"])
        assert nearest.ok.all()
        np.testing.assert_array_equal(nearest.coefficients, known[f"{kind}coeffs"])


@tiers.not_on_gpu
def test_reference_research_size(reference, backend):
    known = reference("lattice/research_size.npz")
    nearest = babai(prepare(known["basis"]), known["target"])
    assert nearest.ok
    np.testing.assert_array_equal(nearest.residual, known["error"])


class TestClosest:
    BACKENDS = "portable", "gpu"

    @staticmethod
    def assert_finds(found, coefficients, norms=None):
        assert found.ok.all()
        np.testing.assert_array_equal(found.coefficients, coefficients)
        if norms is not None:
            np.testing.assert_array_equal(found.squared_norm, norms)

    @pytest.mark.parametrize("n", [8, 16, 24, 32, 40])
    @not_on_gpu
    def test_four_best(self, n, reference, backend):
        known = reference("lattice/closest_4best.npz")
        found = closest(prepare(known[f"basis{n}"]), known[f"targets{n}"], 4)
        self.assert_finds(found, known[f"coeffs{n}"], known[f"norms{n}"])

    @not_on_gpu
    def test_channels(self, reference, backend):
        known = reference("lattice/mimo_8x8.npz")
        prepared, targets = jax.vmap(prepare)(known["basis"]), known["targets"]

        def detect(f, *args, high=3):
            return jax.vmap(lambda p, t: f(p, t, *args, bounds=(0, high)))(prepared, targets)

        self.assert_finds(detect(babai), known["babai"])
        self.assert_finds(detect(beam, 16), known["beam16"], known["beam16_norms"])
        self.assert_finds(detect(closest, 4), known["best4"], known["best4_norms"])
        self.assert_finds(detect(closest, 4, high=1), known["best4_binary"])

    @not_on_gpu
    def test_ambiguities(self, reference, backend):
        def fix(covariance, target):
            return closest(
                prepare(lll(covariance=covariance).basis, covariance=covariance), target, 2
            )

        for known in reference("lattice/gnss_rtklib.json"):
            for f in fix, jax.jit(fix):
                found = f(np.array(known["covariance"]), np.array(known["float_solution"]))
                assert found.ok and found.vector[0].tolist() == known["ils_best"]
                np.testing.assert_allclose(found.squared_norm[0], known["ils_cost_exact"], 1e-7)
