"""What was pickled with a release loads whole, and still works."""

import dataclasses
import inspect
import io
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxalg
from jaxalg import codes, lattice, stark, steenrod
from jaxalg._pickles import public_kinds
from tests.ext.checks import TOGETHER, differentials
from tests.stored import FAMILIES, VALUES, all_values, cubes
from tests.tiers import exhaustive

RELEASES = Path(__file__).with_name("releases")

pytestmark = TOGETHER


@pytest.fixture(params=["d60a4e1", "6100b2d", "version_3"], scope="module")
def stored(request):
    values = pickle.loads((RELEASES / f"{request.param}.pickle").read_bytes())
    return values | ({"is_new": True} if request.param == "version_3" else {})


@pytest.mark.exhaustive
def test_a_pickle_names_no_file_of_ours():
    named = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    values = Unpickler(io.BytesIO(pickle.dumps(all_values()))).load()
    assert {x for x in named if x[0].startswith("jaxalg")} == {("jaxalg", "unpickle")}
    kinds = {type(x) for family in values.values() for x in family}
    families = [x for x in jaxalg.__all__ if inspect.ismodule(getattr(jaxalg, x))]
    public = [x for family in families for x in public_kinds(family).values()]
    assert {x for x in public if not any(issubclass(y, x) for y in kinds)} == set()


@pytest.mark.parametrize("name", [exhaustive("d60a4e1"), "6100b2d", exhaustive("version_3")])
def test_a_pickle_loads_before_anything_is_imported(name):
    script = """
import pickle, sys, jax
jax.config.update("jax_enable_x64", True)
assert pickle.load(sys.stdin.buffer)
"""
    stored = (Path(__file__).with_name("releases") / f"{name}.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", script], input=stored, check=True)


def test_a_pickle_of_a_later_version_is_refused():
    stored = pickle.dumps(steenrod.A(1), 0).replace(b"I3\n", b"I4\n", 1)
    with pytest.raises(ValueError, match="later jaxalg"):
        pickle.loads(stored)


@pytest.mark.parametrize("name", ["6100b2d_maps", "version_3"])
def test_maps_and_brackets_keep_their_meaning(name):
    _, times_h1, pinch, bracket = pickle.loads((RELEASES / f"{name}.pickle").read_bytes())["maps"]
    assert times_h1(times_h1.domain.h(1)) == bracket.value != 0
    assert pickle.loads(pickle.dumps(pinch)).matrix(3, 1).tolist() == [[1]]


@pytest.mark.parametrize("family", [x for x in FAMILIES if x.id != "ext"])
def test_values_are_whole(family, stored):
    if family not in stored:
        pytest.skip("that release had no such values")
    has_protocols = family in ("proofs", "other_fields")
    fresh = VALUES[family](**{"binds_air": "is_new" in stored} if has_protocols else {})
    if family == "codes" and "is_new" not in stored:  # a result did not know these
        unknown = {"cost": np.float32(np.nan), "iterations": np.int32(-1)}
        fresh = fresh[0], dataclasses.replace(fresh[1], **unknown), *fresh[2:]
    (old, old_structure), (new, new_structure) = map(jax.tree.flatten, (stored[family], fresh))
    assert old_structure == new_structure
    for x, y in zip(old, new, strict=True):
        if np.array_equal(x, np.inf) and "is_new" not in stored:
            continue  # the deviation of a factor, which releases did not know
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
def test_proofs_decoders_factors_and_homotopies_keep_their_meaning(stored):
    if "later" not in stored:
        pytest.skip("that release had no such values")
    proof, (decoder, ldl, lu, *_) = stored["proofs"][0], stored["later"]
    assert stark.verify_proof(cubes, proof, [], proof.protocol, columns=3, rows=32)
    assert codes.decode(decoder, [[0, 1], [1, 0]]).error.tolist() == [[1, 1, 0], [0, 1, 1]]
    np.testing.assert_allclose([ldl.solve([2.0, 4]), lu.solve([2.0, 4])], [[2, 1], [8, 1]])
    chosen, zero = stored["homotopies"]
    assert chosen.d2(1, 0).any()
    if "is_new" not in stored:  # when to choose zero left no trace
        with pytest.raises(ValueError, match="does not decide"):
            zero.d2(1, 0)
        zero.choose_homotopy({})
    assert not zero.d2(1, 0).any()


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
