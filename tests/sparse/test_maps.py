import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg.sparse import Layout, analyze, assembly_map, group_assembly_map, symmetric_pattern
from jaxalg.testing import assert_backends_identical
from tests import tiers
from tests.sparse import plain

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.xdist_group("sparse_maps")
INDPTR, INDICES = [0, 2, 4, 7], [0, 2, 1, 0, 2, 1, 1]
LAYOUT = Layout([2, 1, 0], [0, 1, 3], [0, 2, 4], [0, 1, 1, 2], [0, 2, 6])


def all_maps(indptr, indices, layout, view="lower", hermitian=True):
    assembly = assembly_map(indptr, indices, layout, view=view, hermitian=hermitian)
    groups = group_assembly_map(assembly, layout.panel_ptr)
    return symmetric_pattern(indptr, indices, view=view), assembly, groups


def assert_maps_are_plain(rng, indptr, indices, view, hermitian):
    layout = plain.random_layout(rng, indptr, indices, view)
    pattern, assembly, groups = jax.device_get(all_maps(indptr, indices, layout, view, hermitian))
    assert (pattern.ok, assembly.ok) == (True, True)
    starts, neighbours = plain.pattern(indptr, indices, view)
    padding = [len(indptr) - 1] * (2 * len(indices) - len(neighbours))
    assert (pattern.indptr.tolist(), pattern.count) == (starts, len(neighbours))
    assert pattern.indices.tolist() == neighbours + padding
    offsets, conjugated = plain.assembly(indptr, indices, layout, view, hermitian)
    assert (assembly.offsets.tolist(), assembly.conjugated.tolist()) == (offsets, conjugated)
    assert tuple(x.tolist() for x in groups) == plain.groups(offsets, conjugated, layout.panel_ptr)
    return pattern, assembly, groups


def test_a_case_worked_by_hand(backend):
    pattern, assembly, groups = all_maps(INDPTR, INDICES, LAYOUT)
    assert pattern.indices.tolist() == [1, 0, 2, 1] + [3] * 10
    assert assembly.offsets.tolist() == [5, 6, 2, 3, 0, 1, 1]
    assert np.flatnonzero(assembly.conjugated).tolist() == [3, 5, 6]
    assert (groups.order.tolist(), groups.pointers.tolist()) == ([4, 5, 6, 2, 3, 0, 1], [0, 3, 6])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("n", "view", "hermitian"),
    [
        (0, "lower", False), (1, "upper", True), tiers.plain(40, "lower", True),
        tiers.on("portable", 40, "upper", False), tiers.on("portable", 40, "full", True),
        (300, "upper", True),
        tiers.on("gpu", 1500, "full", False), tiers.on("gpu", 2100, "lower", True),
    ],
)  # fmt: skip
def test_unsorted_rows_with_repeats_and_both_triangles(n, view, hermitian, rng, backend):
    indptr = plain.pointers(rng.integers(0, 12, n) * (rng.random(n) < 0.9))
    indices = rng.integers(0, max(n, 1), indptr[-1])
    indices[1::5] = indices[:-1:5]
    pattern, assembly, groups = assert_maps_are_plain(rng, indptr, indices, view, hermitian)
    if n > 1:
        assert 2 * n < pattern.count < 2 * groups.pointers[-1] < 1.5 * len(indices)
        assert assembly.conjugated.any() == hermitian


@pytest.mark.exhaustive
@pytest.mark.parametrize(("indptr", "indices"), [([0, 0, 0], []), ([0, 1, 2], [0, 0, 2, 1])])
def test_no_entries_and_padding(indptr, indices, rng, backend):
    assert_maps_are_plain(rng, indptr, indices, "lower", True)


@pytest.mark.gpu
def test_reference_power_flow(reference):
    a = runpy.run_path(reference("sparse") / "kkt.py")["lower_triangle"]()
    args = a.indptr, a.indices, analyze(a, view="lower").layout
    pattern, _, groups = assert_backends_identical(all_maps, *args)
    assert (pattern.count, groups.pointers[-1]) == (2 * (4_305_488 - 674_562), 4_305_488)


@pytest.mark.parametrize(
    "change",
    [
        {"indptr": [1, 2, 4, 7]}, {"indptr": [0, 4, 2, 7]}, {"indptr": [0, 2, 4, 8]},
        {"indices": [0, 2, 1, 0, 3, 1, 1]}, {"indices": [0, 2, 1, -1, 2, 1, 1]},
        {"indices": [0, 2, 1, 2**32, 2, 1, 1]}, {"indices": [0, 2, 1, 0, 0, 1, 1]},
        {"perm": [2, 2, 0]}, {"perm": [-1, 1, 0]}, {"column_ptr": [0, 1, 2]},
        {"row_ptr": [0, 2, 5]}, {"rows": [0, 1, 2, 1]}, {"rows": [0, 2, 1, 2]},
        {"panel_ptr": [0, 2, 5]}, {"panel_ptr": [0, 2, 2**32 + 6]},
    ],
    ids=str,
)  # fmt: skip
def test_bad_input_on_the_device_is_flagged(change, backend):
    arrays = {"indptr": INDPTR, "indices": INDICES, **LAYOUT._asdict(), **change}
    indptr, indices, *layout = map(jnp.asarray, arrays.values())
    pattern, assembly, groups = all_maps(indptr, indices, Layout(*layout))
    assert (assembly.ok, groups.pointers[-1]) == (False, 0)
    rows_are_sound = indptr.tolist() == INDPTR and set(indices.tolist()) <= {0, 1, 2}
    assert pattern.ok == (pattern.count > 0) == rows_are_sound


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"view": "L"}, ValueError, "view must be 'lower'"),
        ({"indptr": []}, ValueError, r"at least \[0\]"),
        ({"indptr": [0, 4, 2, 7]}, ValueError, "never fall"),
        ({"indptr": [0, 2, 4, 8]}, ValueError, r"indptr\[3\] is 8"),
        ({"indices": [0, 2, 1, 0, 3, 1, 1]}, ValueError, r"under 3, but indices\[4\] is 3"),
        ({"indices": [0, 2, 1, 2**70, 2, 1, 1]}, ValueError, r"indices\[3\]"),
        ({"indices": np.ones(7)}, TypeError, "integers"),
        ({"indices": [INDICES]}, TypeError, "one axis"),
        ({"layout": tuple(LAYOUT)}, TypeError, "sparse.Layout"),
        ({"layout": LAYOUT._replace(perm=[2, 2, 0])}, ValueError, "each of the 3 columns once"),
        ({"layout": LAYOUT._replace(row_ptr=[0, 4])}, ValueError, "one length"),
        ({"layout": LAYOUT._replace(panel_ptr=[0, 2, 2**31])}, ValueError, r"panel_ptr\[2\]"),
        ({"layout": Layout([2, 1, 0], [0], [0], [], [0])}, ValueError, "no supernodes"),
    ],
)
def test_errors(change, error, message):
    args = {"indptr": INDPTR, "indices": INDICES, "layout": LAYOUT, "view": "lower"}
    with pytest.raises(error, match=message):
        assembly_map(**args | change)
