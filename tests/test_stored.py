"""What was pickled with a release loads whole, and still works."""

import pickle
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxalg import lattice, stark, steenrod
from tests.ext.checks import TOGETHER, differentials
from tests.stored import VALUES

pytestmark = TOGETHER


@pytest.fixture(params=["d60a4e1", "now"], scope="module")
def stored(request):
    if request.param == "now":
        return pickle.loads(pickle.dumps({name: make() for name, make in VALUES.items()}))
    return pickle.loads((Path(__file__).parent / f"releases/{request.param}.pickle").read_bytes())


@pytest.mark.parametrize("family", [x for x in VALUES if x != "ext"])
def test_values_are_whole(family, stored):
    if family not in stored:
        pytest.skip("that release had no such values")
    (old, old_structure), (new, new_structure) = (
        jax.tree.flatten(values) for values in (stored[family], VALUES[family]())
    )
    assert old_structure == new_structure
    for x, y in zip(old, new, strict=True):
        if np.asarray(y).dtype.kind == "f":  # the host's LAPACK and the device both round
            np.testing.assert_allclose(x, y, atol=1e-12, strict=True)
        else:
            np.testing.assert_array_equal(x, y, strict=True)


def test_a_resolution_goes_on(stored):
    (module, resolution, bottom), (same, fresh, _) = stored["ext"], VALUES["ext"]()
    assert module == resolution.module == same and module.name == same.name
    assert bottom == resolution.basis(-1, 0)[0]
    assert differentials(resolution.extend(8, 3)) == differentials(fresh.extend(8, 3))


@pytest.mark.exhaustive
def test_values_still_compute(stored):
    a, element = stored["gf2"][0], stored["steenrod"][0]
    table, z, tree, opening, *_ = stored["stark"]
    assert np.array(a @ a).tolist() == [[0, 1], [1, 1]]
    assert (steenrod.Sq(1) * element).terms() == [(1, 1)] and element in stored["steenrod"][1]
    assert z * z.inverse() == 1 and (table + 1).to_numpy()[1, 3] == 0
    assert stark.verify(tree.root, 1, opening, 4, rows_per_leaf=2, columns=2, field=table)
    assert lattice.babai(stored["lattice"][0], [3.2, 4.1]).vector.tolist() == [3, 4]
    np.testing.assert_allclose(stored["sparse"][1].solve([3.0, 0.0]), [2, -1])
