"""Settings for the tests and for the examples in docstrings and manuals."""

import gc
import importlib.metadata
import importlib.util
import itertools
import os

import hypothesis
import jax
import pytest

from jaxalg._backend import choice, programs
from tests import cache

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers share one GPU
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each has one core
jax.config.update("jax_num_cpu_devices", 4)  # for meshes
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_numpy_rank_promotion", "raise")

cache.enable()
programs.RESERVE = 2**15  # so that a worker drops its programs before they take gigabytes

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
hypothesis.settings.load_profile("seeded")

collect_ignore_glob = [] if importlib.util.find_spec("lineax") else ["*lineax.py"]


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="also run the slow tests")
    parser.addoption("--rest", action="store_true", help="run only the slow tests")
    parser.addoption(
        "--require-compiler",
        action="store_true",
        help="never skip the tests marked 'compiler', or those of reference data that is there",
    )
    parser.addoption(
        "--capability",
        type=lambda text: tuple(map(int, text.split("."))),
        default="9.0",
        help="the compute capability to compile for, with -m any_gpu",
    )


def is_plain(item):
    marks, backend = {mark.name for mark in item.iter_markers()}, backend_of(item)
    if marks & {"compiler", "gpu"} or "reference" in item.fixturenames:
        return False
    if isinstance(item, pytest.DoctestItem):
        return item.path.name == "README.md"
    return (
        "smoke" in marks or "exhaustive" not in marks or ("plain" in marks and backend != "serial")
    )


def backend_of(item):
    return item.callspec.params.get("backend") if hasattr(item, "callspec") else None


def is_wanted(item):
    option = item.config.getoption
    if any(backend_of(item) not in mark.args for mark in item.iter_markers("backends")):
        return False
    if option("markexpr"):
        return True
    if item.get_closest_marker("any_gpu"):  # for Hopper, the contract suite compiles the same
        return False
    return option("--exhaustive") or is_plain(item) != option("--rest")


def takes_longest(item):
    """What only a GPU can run is large, or compiles for two devices. No run should end with it."""
    return bool(item.get_closest_marker("gpu")) and backend_of(item) is None


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=list(itertools.filterfalse(is_wanted, items)))
    items[:] = filter(is_wanted, items)
    items.sort(key=lambda item: not takes_longest(item))

    plugins = importlib.metadata.entry_points(group="jax_plugins")
    has_compiler = choice.KERNELS_SUPPORTED and any("cuda" in plugin.name for plugin in plugins)
    missing = {}
    if jax.default_backend() != "gpu":
        missing["gpu"] = "needs a GPU"
    if not (has_compiler or config.getoption("--require-compiler")):
        missing["compiler"] = "needs JAX 0.11.2 or later with its CUDA plugin"
    for item in items:
        for marker, reason in missing.items():
            if item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(reason=reason))
        if isinstance(item, pytest.DoctestItem) and "import stim" in item.dtest.docstring:
            item.add_marker(
                pytest.mark.skipif(not importlib.util.find_spec("stim"), reason="no Stim")
            )


def pytest_collection_finish():
    # Tracing makes millions of objects that stay, and Python would search them again and again.
    gc.freeze()
    gc.set_threshold(100_000)


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput"):
        cache.trim()
