import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxalg
from jaxalg import __main__, _tour
from jaxalg._backend import choice


@pytest.mark.gpu
def test_the_tour_runs_and_says_where():
    """On a CPU, CI takes it from a fresh install."""
    command = [sys.executable, "-m", "jaxalg"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    has_kernels = not choice.obstacle(one_bit=True)
    assert output.count("\nok ") == output.count("Pallas:" if has_kernels else "portable XLA") >= 9


@pytest.mark.exhaustive
def test_every_stop_notices_a_wrong_result():
    for stop in _tour.stops():
        shapes = jax.eval_shape(stop.f, *stop.args)
        assert not stop.holds(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)), stop.name


def test_the_version(capsys):
    with pytest.raises(SystemExit) as done:
        __main__.main(["--version"])
    assert done.value.code == 0 and capsys.readouterr().out == f"jaxalg {jaxalg.__version__}\n"


def test_a_mismatch_fails_the_tour(capsys):
    route = [_tour.Stop("square", "3 * 3 = 10", lambda x: x * x, (3,), lambda y: y == 10)]
    with pytest.raises(SystemExit, match="Wrong results from square"):
        __main__.tour(route)
    assert "WRONG square" in capsys.readouterr().out
