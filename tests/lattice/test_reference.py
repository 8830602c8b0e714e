import numpy as np
import pytest

from jaxalg.lattice import babai, babai_projected, lll, prepare, project

BACKENDS = "portable", "gpu", "gpu_portable"


@pytest.mark.parametrize(
    "name",
    [
        "babai_n16_q97", "babai_n64_q3329", "babai_n80_q28bit", "babai_n256_q3329_zshape",
        "ties_Z4x98", "ties_qary16_q7",
    ],
)  # fmt: skip
def test_reference_lattices(name, reference, backend):
    known = reference(f"lattice/{name}.npz")
    prepared = prepare(known["basis"])
    nearest = babai(prepared, known["targets"])
    assert nearest.ok.all()
    np.testing.assert_array_equal(nearest.coefficients, known["coeffs"])
    np.testing.assert_array_equal(nearest.residual, known["residual"])
    projected = babai_projected(prepared, project(prepared, known["targets"]))
    np.testing.assert_array_equal(projected.coefficients, known["coeffs"])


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
