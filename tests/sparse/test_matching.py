"""The matching that plans pivots, against SciPy's dense assignment."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse as sp

from jaxalg.sparse._symbolic import auction, matching
from jaxalg.sparse._symbolic.matrix import read_matrix

N = 200


@pytest.fixture(params=["searches", "auction", "short auction"], autouse=True)
def method(request, monkeypatch):
    if "auction" in request.param:
        monkeypatch.setattr(matching, "MANY_UNMATCHED", 1)
    if "short" in request.param:
        monkeypatch.setattr(auction, "MOST_ROUNDS", 2)


@pytest.fixture
def sizes(rng):
    present = (rng.random((N, N)) < 0.03) | np.eye(N, dtype=bool)[rng.permutation(N)]
    return present * 2 ** rng.uniform(-20, 20, (N, N))


def test_the_matched_entries_are_nearly_the_largest(sizes):
    found = matching.match_rows(read_matrix(sp.csr_array(sizes), "general"))
    assert sorted(found.equations) == list(range(N))
    with np.errstate(divide="ignore"):
        scaled = np.log2(sizes) + found.row_exponents[:, None] + found.column_exponents
    matched = scaled[found.equations, np.arange(N)]
    assert matched.sum() > scaled[scipy.optimize.linear_sum_assignment(-scaled)].sum() - N / 4
    assert matched.min() > -2
    assert scaled.max() < 3


def test_rows_that_want_too_few_columns_are_matched_as_far_as_they_can_be(sizes):
    sizes[:20] = np.arange(N) < 10
    a = sp.csr_array(sizes)
    found = matching.match_rows(read_matrix(a, "general"))
    assert sorted(found.equations) == list(range(N))
    assert np.count_nonzero(sizes[found.equations, np.arange(N)]) == sp.csgraph.structural_rank(a)
