import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given
from hypothesis import strategies as st
from jax.experimental import sparse as formats

from jaxalg import sparse
from jaxalg.sparse._symbolic import stored, tree
from jaxalg.sparse._symbolic.supernodes import amalgamate, supernode_rows
from tests.sparse.matrices import grid
from tests.tiers import plain

HERMITIAN = np.array([[4, 1j, 0, 1], [-1j, 5, 2 + 1j, 0], [0, 2 - 1j, 6, 0], [1, 0, 0, 7]])


def filled(pattern):
    """The pattern of the factor, by elimination."""
    factor = np.tril(pattern | pattern.T) | np.eye(len(pattern), dtype=bool)
    for j in range(len(factor)):
        factor[j:, j:] |= np.tril(np.outer(factor[j:, j], factor[j:, j]))
    return factor


@given(st.integers(0, 90), st.sampled_from([0.005, 0.02, 0.05, 0.3]), st.integers(0, 2**32))
@example(71, 0.05, 70)  # with a row that only the second link of a chain needs
def test_tree_counts_and_rows_are_those_of_elimination(n, density, seed):
    pattern = np.random.default_rng(seed).random((n, n)) < density
    factor, lower = filled(pattern), tree.lower_pattern(n, *np.nonzero(pattern))
    parent, counts, skeleton = tree.elimination_tree(lower)
    assert parent.tolist() == [[*np.flatnonzero(column), n][1] for column in factor.T]
    assert counts.tolist() == factor.sum(0).tolist()

    supernodes = amalgamate(parent, counts, np.zeros(len(parent), bool))
    rows, _ = supernode_rows(supernodes, *np.argsort(supernodes.order)[np.stack(skeleton)])
    factor = filled(pattern[np.ix_(supernodes.order, supernodes.order)])
    assert factor.sum() == counts.sum()
    has_row = np.array([x.any(1) for x in np.split(factor, np.cumsum(supernodes.widths), axis=1)])
    for chain in np.split(supernodes.links, supernodes.chain_ptr[1:-1]):
        has_row[chain[::-1]] = np.logical_or.accumulate(has_row[chain[::-1]])  # as later links do
    assert rows.tolist() == np.nonzero(has_row)[1].tolist()


def padded_bcoo(a):
    return formats.BCOO.fromdense(jnp.asarray(a), nse=np.count_nonzero(a) + 2)


def csr_arrays(a):
    a = sp.csr_array(a)
    return a.data, a.indices, a.indptr


@pytest.mark.exhaustive
@pytest.mark.xdist_group("sparse_formats")
@pytest.mark.parametrize("view", ["lower", "upper", "full"])
@pytest.mark.parametrize(
    "convert",
    [
        plain(sp.csr_array), sp.csc_matrix, sp.coo_array, sp.dia_array, sp.lil_array, csr_arrays,
        formats.BCSR.fromdense, formats.CSC.fromdense, formats.COO.fromdense, padded_bcoo,
    ],
)  # fmt: skip
def test_formats_and_views(convert, view):
    a = convert({"lower": np.tril, "upper": np.triu, "full": np.array}[view](HERMITIAN))
    in_order = a.tocsr() if getattr(a, "format", "") in ("dia", "lil") else a
    analysis = sparse.analyze(a, [2, 0, 3, 1])
    factor = sparse.cholesky(analysis, a[0] if isinstance(a, tuple) else in_order.data)
    assert analysis.view == view
    np.testing.assert_allclose(factor.solve(HERMITIAN[:, 1]), [0, 1, 0, 0], atol=1e-15)


def test_dissection_cuts_the_fill():
    a = sp.csr_array(grid(30))
    analysis = sparse.analyze(a)
    assert sorted(analysis.perm.tolist()) == list(range(900))
    assert analysis.factor_nnz < 13_000  # the band has 27,029
    summary = f"n=900, 4,380 values in the full view, factor_nnz={analysis.factor_nnz:,}"
    assert summary in repr(analysis)


def test_slacks_are_eliminated_before_the_dissection():
    edges = sp.tril(sp.coo_array(grid(12)), -1)
    ends = np.tile(np.arange(edges.nnz), 2), np.append(edges.row, edges.col)
    slacks = sp.coo_array((np.ones(2 * edges.nnz), ends))
    analysis = sparse.analyze(
        sp.block_array([[sp.eye_array(144), None], [slacks, sp.eye_array(264)]])
    )
    assert sorted(analysis.perm.tolist()) == list(range(408))
    assert set(range(144, 408)) < set(analysis.perm[:268].tolist())  # with the four corners


@pytest.mark.parametrize("side, has_two_colours", [(12, True), (13, False)])
def test_one_colour_of_a_grid_is_eliminated_before_the_dissection(side, has_two_colours):
    pytest.importorskip("pymetis")
    ring = sp.csr_array(np.roll(np.eye(side), 1, 0))
    tori = sp.block_diag([sp.kronsum(ring + ring.T, ring + ring.T)] * 2, format="csr")
    perm = np.asarray(sparse.analyze(tori).perm)
    assert sorted(perm) == list(range(2 * side**2))
    assert (tori[perm[: side**2]][:, perm[: side**2]].sum() == 0) == has_two_colours


def test_values_find_their_places_across_batches(monkeypatch):
    a = sp.csr_array(grid(9))
    expected = sparse.analyze(a)._stored
    monkeypatch.setattr(stored, "BATCH", 7)
    assert jax.tree.all(jax.tree.map(np.array_equal, sparse.analyze(a)._stored, expected))


def test_no_front_of_a_star_has_many_children():
    n = 20_000
    a = sp.coo_array((np.ones(n), (np.full(n, n - 1), np.arange(n))))
    tables = sparse.analyze(a, np.arange(n))._schedule.tables
    assert np.diff(tables.source_ptr).max() <= 16


@pytest.mark.exhaustive
def test_a_star_is_cheap_with_its_hub_last_and_refused_with_it_first():
    n = 65536
    rows, columns = np.append(np.arange(n), np.arange(1, n)), np.append(np.arange(n), [0] * (n - 1))
    a = sp.coo_array((np.append(float(n), np.ones(2 * n - 2)), (rows, columns)))
    with pytest.raises(ValueError, match="2,147,516,416 entries"):
        sparse.analyze(a, np.arange(n))
    analysis = sparse.analyze(a, np.arange(n)[::-1])
    assert (analysis.factor_nnz, sparse.cholesky(analysis, a).logdet()) == (131_071, 0)


@pytest.mark.exhaustive
def test_columns_that_share_a_dense_border_share_their_updates(rng):
    x = rng.normal(size=(100, 3200))
    a = sp.block_array([[sp.eye_array(3200), None], [x, np.tril(x @ x.T + 2 * np.eye(100))]])
    analysis = sparse.analyze(a, np.arange(3300))
    assert analysis._schedule.storage < 3 * analysis.factor_nnz  # or else 50 times
    assert sparse.cholesky(analysis, a).logdet() == pytest.approx(100 * np.log(2), rel=1e-11)


@pytest.mark.exhaustive
def test_the_matrix_is_left_as_it_was_even_inside_jit():
    a = sp.csr_array(([1.0, 3, 0.5, 3, 0.5], [0, 0, 0, 1, 0], [0, 2, 5]))
    x = jax.jit(lambda b: sparse.cholesky(sparse.analyze(a), a).solve(b))(np.array([6, 7]))
    assert (x.tolist(), a.indices.tolist()) == ([1, 2], [0, 0, 0, 1, 0])
    with pytest.raises(TypeError, match="host step"):
        jax.jit(sparse.analyze)(formats.BCOO.from_scipy_sparse(a))


def test_rounding_does_not_make_a_matrix_unsymmetric():
    assert sparse.analyze(sp.csr_array([[1, 0.1 + 0.2], [0.3, 1]])).view == "full"


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.eye(2),), TypeError, "csr_array"),
        (([[2, 1], [1, 2]],), ValueError, "indptr"),
        ((sp.csr_array((2, 3)),), ValueError, "square"),
        ((sp.coo_array((10**10, 10**10)),), ValueError, r"at most 2\*\*28"),
        ((formats.empty((2, 2), n_batch=1),), ValueError, "n_batch"),
        ((([0, 2, 1], [0, 0]),), ValueError, "never fall"),
        ((([0, 1, 2], [0, 2]),), ValueError, r"indices\[1\] is 2"),
        ((([0, 1], [0.0]),), TypeError, "integers"),
        ((([1.0, 2.0], [0], [0, 1]),), ValueError, "data of shape"),
        ((sp.eye_array(2), [0, 0]), ValueError, "each of the 2 columns once"),
        ((sp.eye_array(2), [0]), ValueError, "each of the 2 columns once"),
        ((sp.eye_array(2), [1, 2]), ValueError, r"perm\[1\] is 2"),
        ((sp.eye_array(2), None, "L"), ValueError, "'full' or 'general'"),
        ((sp.csr_array([[1, 1], [0, 1]]), None, "lower"), ValueError, r"\(0, 1\) in the other"),
        ((sp.csc_array([[1, 0], [1, 1]]), None, "upper"), ValueError, r"\(1, 0\) in the other"),
        ((sp.csr_array([[1, 0], [1, 1]]), None, "full"), ValueError, r"but not \(0, 1\)"),
        ((sp.csr_array([[1, 2], [3, 1]]),), ValueError, r"a\[0, 1\] is 2.0, but a\[1, 0\] is 3.0"),
        ((sp.csr_array([[1, 1j], [1j, 1]]),), ValueError, "not Hermitian"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        sparse.analyze(*arguments)
