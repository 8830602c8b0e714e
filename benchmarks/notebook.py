"""Time one loop of calls outside `jit`, as a notebook runs it: cold, with its compiling."""

import argparse
import time
from collections.abc import Callable

import jax
import numpy as np

from jaxalg import gf2, steenrod
from jaxalg.steenrod import Sq
from tests import oracles

Check = Callable[[], bool]


def squares() -> Check:
    """Sq(a) * Sq(b) in each degree to 200, printed."""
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
    """The conjugate of Sq(511), which is the sum of the whole basis."""
    bits = np.asarray(steenrod.antipode(Sq(511)).bits)
    return lambda: bool(np.bitwise_count(bits).sum() == steenrod.dimension(511))


def main() -> None:
    loops = {f.__name__: f for f in (squares, ranks, admissible, antipode)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.notebook", description=__doc__)
    parser.add_argument("loop", choices=loops)
    loop = loops[parser.parse_args().loop]
    device = jax.devices()[0]

    wall, cpu = time.perf_counter(), time.process_time()
    is_right = loop()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

    if not is_right():
        raise SystemExit("a result is wrong")
    print(f"{loop.__doc__}\n{cpu:.2f} CPU seconds, {wall:.2f} s in all, on {device.device_kind}")


if __name__ == "__main__":
    main()
