"""Loops of calls outside `jit`, as a notebook runs them: cold, with their compiling."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.timer import Result, in_a_fresh_process
from jaxalg import gf2, steenrod
from jaxalg.steenrod import Sq
from tests import oracles

Check = Callable[[], bool]


def squares() -> Check:
    """`Sq(a) * Sq(b)` in each degree to 200, printed."""
    pairs = [((degree + 1) // 2, degree // 2) for degree in range(2, 201)]
    printed = [str(Sq(a) * Sq(b)) for a, b in pairs]
    return lambda: all(
        set(steenrod.parse(text, a + b).terms()) == oracles.milnor_formula((a,), (b,))
        for text, (a, b) in zip(printed, pairs, strict=True)
    )


def ranks() -> Check:
    """The ranks of 60 different shapes up to 300 by 300."""
    rng = np.random.default_rng(0)
    matrices = [rng.integers(0, 2, shape) for shape in rng.integers(1, 301, (60, 2))]
    found = [int(gf2.rank(gf2.pack(entries))) for entries in matrices]
    return lambda: found == [len(oracles.echelon_form(entries)[1]) for entries in matrices]


def admissible() -> Check:
    """The admissible form of Q7, in degree 255."""
    q7 = steenrod.parse("Q7")
    words = steenrod.to_admissible(q7)
    return lambda: bool(steenrod.from_admissible(words) == q7)


def antipode() -> Check:
    """The conjugate of Sq(511). It is the sum of the whole basis."""
    bits = np.asarray(steenrod.antipode(Sq(511)).bits)
    return lambda: bool(np.bitwise_count(bits).sum() == steenrod.dimension(511))


def _timed(loop: Callable[[], Check]) -> float:
    start = time.process_time()
    is_right = loop()
    seconds = time.process_time() - start
    if not is_right():
        raise SystemExit(f"{loop.__name__}: a result is wrong")
    return seconds


def cases(full: bool) -> Iterator[Result]:
    """In CPU seconds, summed over the cores."""
    anchors = {squares: {"Sage, in another run": 0.2}, ranks: {"galois, in another run": 0.4}}
    for loop in squares, ranks, admissible, antipode:
        seconds, name = in_a_fresh_process(_timed, loop), str(loop.__doc__).split(".")[0]
        yield Result(name, seconds, peer_seconds={} if full else anchors.get(loop, {}))
