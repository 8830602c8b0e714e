"""The definitions, on dense arrays."""

import itertools

import numpy as np

from tests import oracles


def osd(h, syndrome, order, costs, sweep):
    """The error, or None."""
    n = h.shape[1]
    reduced, pivots = oracles.echelon_form(np.c_[h[:, order], syndrome])
    if n in pivots:
        return None
    others = [j for j in range(n) if j not in pivots]
    candidates = [
        (),
        *([(j,) for j in others] if sweep else ()),
        *itertools.combinations(others[:sweep], 2),
    ]

    def error(chosen):
        e = np.zeros(n, np.uint8)
        e[order[pivots]] = reduced[: len(pivots), [*chosen, n]].sum(axis=1) % 2
        e[order[list(chosen)]] = 1
        return e

    return min(map(error, candidates), key=lambda e: costs[e == 1].sum())


def propagate(h, priors, syndrome, iterations):
    """The last beliefs, in units of 2**-12, and whether they have the syndrome."""
    with np.errstate(divide="ignore"):
        start = np.clip(np.rint(2**12 * np.log((1 - priors) / priors)), -(2**29), 2**29).astype(int)
    largest, answers = 3 * 2**27 // max(h.sum(axis=0).max(), 1), np.zeros(h.shape, int)
    for turn in range(iterations + 1):
        beliefs = start + answers.sum(axis=0)
        if (converged := (h @ (beliefs < 0) % 2 == syndrome).all()) or turn == iterations:
            break
        for i, row in enumerate(h):
            columns = np.flatnonzero(row)
            heard = beliefs[columns] - answers[i, columns]
            for k, j in enumerate(columns):
                others = np.delete(heard, k)
                size = 5 * abs(others).min(initial=int(largest)) // 8
                answers[i, j] = -size if (syndrome[i] + (others < 0).sum()) % 2 else size
    return beliefs, converged


def lightest(h, logicals, order):
    """The least weight in the basis of the null space that has its pivots first in the order."""
    reduced, pivots = oracles.echelon_form(h[:, order])
    weights = [h.shape[1] + 1]
    for j in sorted(set(range(h.shape[1])) - set(pivots)):
        w = np.zeros(h.shape[1], int)
        w[order[pivots]], w[order[j]] = reduced[: len(pivots), j], 1
        weights += [w.sum()] * bool(logicals is None or (logicals @ w % 2).any())
    return min(weights)
