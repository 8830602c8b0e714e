"""The maps built entry by entry, in plain Python."""

import bisect
import itertools

import numpy as np

from jaxalg.sparse import Layout


def read_entries(indptr, indices, view):
    """(position, row, column) of the entries in a view."""
    indices = np.asarray(indices).tolist()
    for r, (start, stop) in enumerate(itertools.pairwise(np.asarray(indptr).tolist())):
        for position, c in enumerate(indices[start:stop], start):
            if c >= r if view == "upper" else c <= r:
                yield position, r, c


def pointers(sizes):
    return np.array([0, *itertools.accumulate(sizes)])


def pattern(indptr, indices, view):
    neighbours = [set() for _ in indptr[1:]]
    for _, r, c in read_entries(indptr, indices, view):
        if r != c:
            neighbours[r].add(c)
            neighbours[c].add(r)
    return pointers(map(len, neighbours)).tolist(), [x for own in neighbours for x in sorted(own)]


def random_layout(rng, indptr, indices, view):
    """Supernodes of any width, with the rows that the entries need and a few more."""
    n = len(indptr) - 1
    perm, column_ptr = rng.permutation(n), np.unique([0, n, *rng.integers(0, n + 1, n // 4)])
    inverse, bounds = np.argsort(perm).tolist(), column_ptr.tolist()
    rows = [{*range(a, b), *range(b, n, n // 3 + 1)} for a, b in itertools.pairwise(bounds)]
    for _, r, c in read_entries(indptr, indices, view):
        j, i = sorted([inverse[r], inverse[c]])
        rows[bisect.bisect(bounds, j) - 1].add(i)
    heights, flat = list(map(len, rows)), np.array([x for own in rows for x in sorted(own)], int)
    return Layout(
        perm, column_ptr, pointers(heights), flat, pointers(heights * np.diff(column_ptr))
    )


def assembly(indptr, indices, layout, view, hermitian):
    perm, column_ptr, row_ptr, rows, panel_ptr = (x.tolist() for x in layout)
    inverse = {column: k for k, column in enumerate(perm)}
    offsets, conjugated = [panel_ptr[-1]] * len(indices), [False] * len(indices)
    for position, r, c in read_entries(indptr, indices, view):
        j, i = sorted([inverse[r], inverse[c]])
        s = bisect.bisect(column_ptr, j) - 1
        own = rows[row_ptr[s] : row_ptr[s + 1]]
        offsets[position] = panel_ptr[s] + (j - column_ptr[s]) * len(own) + own.index(i)
        conjugated[position] = hermitian and inverse[r] < inverse[c]
    return offsets, conjugated


def groups(offsets, conjugated, panel_ptr):
    order = sorted(range(len(offsets)), key=lambda k: (offsets[k], conjugated[k]))
    ascending = sorted(offsets)
    return order, [bisect.bisect_left(ascending, x) for x in panel_ptr.tolist()]
