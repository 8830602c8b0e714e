"""Which kernels a program launches, found by tracing it with a launcher that only takes notes."""

import ast
import contextlib
import dataclasses
import itertools
import traceback
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import jaxalg
from jaxalg._backend import Threads
from jaxalg._backend.devices import H100, assumed_target
from jaxalg.ext._engine import engine, programs, solver
from jaxalg.steenrod import A

LAUNCHERS = {"for_each_block", *(x for x in vars(Threads) if x.startswith(("for_each", "on_")))}

_unused_sizes = itertools.count(1000)


@dataclasses.dataclass
class Launches:
    kernels: set = dataclasses.field(default_factory=set)
    lines: set = dataclasses.field(default_factory=set)  # (path, line) of all calls under way


@contextlib.contextmanager
def recorded():
    launches = Launches()

    def note(blocks, body, inputs, outputs, *, name, **options):
        launches.kernels.add(name)
        launches.lines |= {(x.f_code.co_filename, line) for x, line in traceback.walk_stack(None)}
        return [jnp.zeros(x.shape, x.dtype) for x in outputs]

    # A GPU that nothing else is traced for, so that jit neither hides a launch nor keeps the stub.
    gpu = H100._replace(sm_count=next(_unused_sizes))
    with (
        mock.patch("jaxalg._backend.cuda.mosaic.call", note),
        assumed_target(gpu),
        jaxalg.implementation("pallas"),
    ):
        yield launches


def sites_in(folder):
    """The (path, line) of each call of a launcher, except those that never reach a GPU."""
    paths = (x for x in Path(folder).rglob("*.py") if "_backend" not in x.parts)
    return {
        (str(path), node.lineno)
        for path in paths
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and (name := ast.unparse(node.func)).split(".")[-1] in LAUNCHERS
        and not name.startswith("SERIAL.")
    }


def ext_programs(prime=2):
    """Each jitted step of a resolution, with its arguments after the launcher."""
    with jaxalg.implementation("xla"):
        memory = solver.Eliminator(A(prime=prime), 10, None, engine.FEWEST_LINES)._memory
    fixed, plan = (memory.records, *memory._tables), np.zeros(4, np.int32)
    arguments = {
        programs.reduce: (fixed, plan, memory.matrices, memory.pivots),
        programs.correct: (fixed, plan[:3], memory.pivots, memory.matrices, memory.vectors),
        programs.apply: (fixed, plan[:1], memory.vectors),
        programs.apply_mod_4: (fixed, plan[:1], memory.vectors),
    }
    jitted = [x for x in vars(programs).values() if isinstance(x, jax.stages.Wrapped)]
    return {x: arguments[x] for x in jitted if prime == 2 or x is not programs.apply_mod_4}
