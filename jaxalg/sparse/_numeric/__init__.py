"""The factorization, its solves and its selected inverse, as sweeps over the tree of fronts."""
