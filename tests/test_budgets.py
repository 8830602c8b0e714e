"""A first call takes as long as its program is large. Raise a budget only with a reason."""

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

from jaxalg._backend import SERIAL, choice
from jaxalg._backend.devices import H100, assumed_target
from tests import launches
from tests.samples import SAMPLES

pytestmark = pytest.mark.skipif(not choice.KERNELS_SUPPORTED, reason="needs JAX 0.11.2 or later")

# The most equations for a CPU, equations for a GPU, and kernels.
BUDGETS = {
    "rref": (1000, 3300, 5),
    "decode": (1000, 1500, 3),
    "multiply": (700, 1150, 3),  # a warp has one way for many terms, and one for few
    "odd_multiply": (1100, 1150, 1),
    "ext": (3800, 4900, 7),
    "prove": (12800, 15000, 30),
    "combinations": (220, 370, 2),
    "babai": (1200, 2800, 4),
    "sparse_lu": (9900, 14500, 9),
}


def size_of(f, args):
    """Its equations and kernels. A jitted function counts once, as it is built once."""
    found, waiting = {}, [jax.make_jaxpr(f)(*args).jaxpr]
    while waiting:
        if id(jaxpr := waiting.pop()) not in found:
            found[id(jaxpr)] = jaxpr
            waiting += [x for equation in jaxpr.eqns for x in jaxprs_in_params(equation.params)]
    names = [equation.primitive.name for jaxpr in found.values() for equation in jaxpr.eqns]
    return len(names), names.count("mpmd_map")


def program_of(name, threads):
    if name in SAMPLES:
        return SAMPLES[name].f, SAMPLES[name].draw(np.random.default_rng(0))
    programs = launches.ext_programs()

    def all_steps(*arguments):
        return [f(threads, *args) for f, args in zip(programs, arguments, strict=True)]

    return all_steps, programs.values()


def sizes(name):
    from jaxalg._backend.cuda import CUDA

    with choice.mode("xla"):
        portable, _ = size_of(*program_of(name, SERIAL))
    with assumed_target(H100):
        return portable, *size_of(*program_of(name, CUDA))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=pytest.mark.xdist_group(x)) for x in BUDGETS]
)
def test_a_program_keeps_to_its_budget(name):
    found, budget = np.array(sizes(name)), np.array(BUDGETS[name])
    assert (found <= budget).all()
    assert (found > 0.7 * budget).all(), "lower the budget, so that the gain is kept"
