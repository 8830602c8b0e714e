import json
import os
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

from jaxalg._backend import choice, default_device, eager
from tests import compiler

DATA = Path(os.environ.get("JAXALG_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
BACKENDS = {
    "portable": ("cpu", "xla"),
    "serial": ("cpu", "serial"),  # the GPU's per-thread bodies, one item after another
    "gpu": ("gpu", "auto"),
    "gpu_portable": ("gpu", "xla"),
}
USUAL = "portable", "serial", "gpu"


def pytest_generate_tests(metafunc):
    """A test that uses `backend` runs on each in its class's or module's BACKENDS, or the usual."""
    if "backend" in metafunc.fixturenames:
        names = getattr(metafunc.cls, "BACKENDS", getattr(metafunc.module, "BACKENDS", USUAL))
        marked = [pytest.param(x, marks=pytest.mark.gpu if "gpu" in x else ()) for x in names]
        metafunc.parametrize("backend", marked, indirect=True, scope="class")


@pytest.fixture(scope="class")
def backend(request):
    platform, mode = BACKENDS[request.param]
    # No user runs these bodies on a CPU, and optimizing them takes LLVM longer than their tests.
    jax.config.update("jax_disable_most_optimizations", mode == "serial")
    # Portable code shares the programs of small proofs and sparse systems, which take long to make.
    is_plain = eager.is_plain if request.param == "portable" else lambda *_: False
    with (
        jax.default_device(jax.devices(platform)[0]),
        choice.mode(mode),
        mock.patch.object(eager, "MOST_BYTES", -1),  # so that each shape meets the backend itself
        mock.patch.object(eager, "is_plain", is_plain),
    ):
        yield request.param
    jax.config.update("jax_disable_most_optimizations", False)


def pytest_configure(config):
    compiler.CAPABILITY = config.getoption("--capability")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI, a test of reference data that is there may not skip for want of a package."""
    report = yield
    is_required = item.config.getoption("--require-compiler") and DATA.exists()
    if is_required and report.skipped and call.when == "call" and "reference" in item.fixturenames:
        report.outcome, report.longrepr = "failed", f"skipped beside its data: {report.longrepr}"
    return report


@pytest.fixture
def unoptimized():
    """Spares LLVM, for a test of what is built on steps that other tests run optimized."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", default_device().platform == "cpu")
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def simple_fronts(unoptimized):
    """Far less to compile, for a test of what is built on the sparse solver's steps."""
    with eager.for_rare_calls(True):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def reference():
    """Reads a file of reference answers, which the project does not ship, or finds a folder."""

    def read(name):
        if not DATA.exists():
            pytest.skip("needs the reference data: see docs/development.md")
        if (path := DATA / name).is_dir():
            return path
        if path.suffix == ".txt":
            return path.read_text().splitlines()
        if path.suffix == ".json":
            return json.loads(path.read_text())
        with np.load(path) as arrays:
            return dict(arrays)

    return read
