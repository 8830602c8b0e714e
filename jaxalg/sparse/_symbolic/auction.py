"""Most of a cheap matching, quickly.

D. P. Bertsekas, The auction algorithm: a distributed relaxation method for the assignment problem,
Annals of Operations Research 14 (1988).
"""

import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used

LEAST_RAISE = 0.25  # by which a row's column may cost more than its cheapest
LARGEST_GAP = 8  # that a bid adds to that, or prices would spread further than they need
MOST_ROUNDS = 4000
MOST_BIDS = 32  # for each row, as rows that want too few columns outbid each other for long


def auction(
    indptr: np.ndarray, columns: np.ndarray, costs: np.ndarray, partners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The column of each row, or -1, and the columns' prices. It goes on from these partners.

    In each round every unmatched row bids for its cheapest column, as much as keeps that ahead of
    its second cheapest. The highest bidder takes the column from the row that had it.
    """
    n, partners = len(partners), partners.copy()
    graph = scipy.sparse.csr_array((costs, columns, indptr), shape=(n, n), dtype=np.float32)
    prices, owners, bids_left = np.zeros(n, np.float32), np.full(n, -1, np.int32), MOST_BIDS * n
    owners[partners[partners >= 0]] = np.flatnonzero(partners >= 0)
    bidders = np.flatnonzero(partners < 0)
    for _ in range(MOST_ROUNDS):
        if not len(bidders) or (bids_left := bids_left - len(bidders)) < 0:
            break
        rows = graph[bidders]
        cheapest, gaps = _cheapest(rows.data + prices.take(rows.indices), rows.indptr)
        wanted = rows.indices[cheapest]
        bids = prices[wanted] + np.minimum(gaps, LARGEST_GAP) + LEAST_RAISE
        np.maximum.at(prices, wanted, bids)
        before, is_highest = owners[wanted], bids == prices[wanted]
        owners[wanted[is_highest]] = bidders[is_highest]
        wins = owners[wanted] == bidders
        outbid = before[wins & (before >= 0)]
        partners[bidders[wins]], partners[outbid] = wanted[wins], -1
        bidders = np.sort(np.append(bidders[~wins], outbid))  # so as to read memory in order
    return partners, prices


def _cheapest(totals: np.ndarray, pointers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run has its least, and how much more its second least is. It spoils the totals."""
    starts, counts = pointers[:-1], np.diff(pointers)
    least = np.minimum.reduceat(totals, starts)
    ties = np.flatnonzero(totals == np.repeat(least, counts))
    cheapest = ties[np.searchsorted(ties, starts)]
    totals[cheapest] = np.inf
    return cheapest, np.minimum.reduceat(totals, starts) - least
