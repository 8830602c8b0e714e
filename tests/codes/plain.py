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


def _hash(x):
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1):
        x = (x ^ (x >> shift)) * factor % 2**32
    return x % 2**16 | 1


def _leg(h, priors, syndrome, beliefs, strengths):
    """The beliefs of each turn."""
    answers = np.zeros(h.shape, int)
    while True:
        beliefs = priors + (strengths * (beliefs - priors) + 64) // 128 + answers.sum(axis=0)
        yield (beliefs := beliefs.clip(-1023, 1023))
        for i, columns in enumerate(map(np.flatnonzero, h)):
            heard = beliefs[columns] - answers[i, columns]
            others = np.where(np.eye(len(heard), dtype=bool), 127, heard)
            signs = 1 - 2 * ((syndrome[i] + (others < 0).sum(axis=1)) % 2)
            answers[i, columns] = signs * abs(others).min(axis=1, initial=127)


def relay(h, costs, syndrome, iterations, legs, solutions):
    """The cheapest solution or None, the iterations, and an order. Costs are in 4096ths."""
    priors = beliefs = np.minimum((costs + 256) // 512, 1023).astype(int)
    hashes, found, total = np.array([_hash(2 * j) for j in range(len(costs))]), [], 0
    for leg in range(legs + 1):
        strengths = hashes * _hash(2 * leg + 1) % 2**16 * 116 // 2**16 - 31 if leg else 16
        most = -(-3 * iterations // 4) if leg else iterations
        turns = []
        for beliefs in itertools.islice(_leg(h, priors, syndrome, beliefs, strengths), most + 1):  # noqa: B020
            turns.append(beliefs)
            if (len(turns) > 1 or not leg) and (h @ (beliefs < 0) % 2 == syndrome).all():
                found += [beliefs < 0] * bool(costs[beliefs < 0].sum() < 2**29)
                break
        total += len(turns) - 1
        if not leg:
            least = np.min(turns[:11], axis=0).clip(-64)
        if len(found) == solutions or (found and not total):
            break
    keys = np.where(costs < 2**29, np.where(least < 128, least, 120 + least // 16), 1000)
    return min(found, key=lambda e: costs[e].sum(), default=None), total, keys.argsort(stable=True)


def lightest(h, logicals, order):
    """The least weight in the basis of the null space that has its pivots first in the order."""
    reduced, pivots = oracles.echelon_form(h[:, order])
    weights = [h.shape[1] + 1]
    for j in sorted(set(range(h.shape[1])) - set(pivots)):
        w = np.zeros(h.shape[1], int)
        w[order[pivots]], w[order[j]] = reduced[: len(pivots), j], 1
        weights += [w.sum()] * bool(logicals is None or (logicals @ w % 2).any())
    return min(weights)
