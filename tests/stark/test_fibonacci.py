"""The notebook's prover and verifier, and what its verifier must reject."""

import json

import jax
import numpy as np
import pytest

from tests.oracles import P
from tests.test_notebooks import FIBONACCI

BACKENDS = "portable", "gpu"

pytestmark = pytest.mark.exhaustive


def bumped(x, *index):
    change = np.zeros(x.shape, getattr(x, "dtype", int))
    change[index] = 1
    return x + change


@pytest.mark.usefixtures("backend")
def test_only_the_true_proof_passes():
    names = {"__name__": __name__}
    for cell in json.loads(FIBONACCI.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    prove, objections = names["prove"], names["objections"]
    trace, claim, proof = names["trace"], names["claim"], names["proof"]

    assert claim == int(np.linalg.matrix_power(np.array([[1, 1], [1, 0]], object), 1024)[0, 0] % P)
    assert objections(proof, claim) == []
    assert "rules" in objections(proof, claim + 1)
    assert objections(prove(trace, claim + 1), claim + 1) == ["rules"]
    for place in (0, 0), (1, 500):
        assert objections(prove(bumped(trace, *place), claim), claim) == ["rules"]

    def with_opening(k, **changes):
        openings = [x._replace(**changes) if i == k else x for i, x in enumerate(proof.openings)]
        return objections(proof._replace(openings=openings), claim)

    # The trace, the parts, and two FRI layers. A fold takes both rows of a leaf, and gives one.
    folds = [["fold 1"], ["fold 1"], ["fold 1", "fold 2"], ["fold 2", "fold 3"]]
    for k, (values, path) in enumerate(proof.openings):
        assert with_opening(k, values=bumped(values, 7)) == [*folds[k], f"tree {k}"]
        assert with_opening(k, path=bumped(path, 7, 2, 5)) == [f"tree {k}"]

    # All else steers the challenges.
    said, structure = jax.tree.flatten(proof._replace(openings=None))
    for k in range(len(said)):
        changed = structure.unflatten([*said[:k], bumped(said[k], 0), *said[k + 1 :]])
        assert "fold 3" in objections(changed._replace(openings=proof.openings), claim)
