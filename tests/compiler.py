"""Compiling down to a GPU's machine code, on a machine that need not have one."""

import collections
import contextlib
import functools
import importlib.metadata
import re
from pathlib import Path
from unittest import mock

import jax
from jax.experimental import topologies

from jaxalg._backend.devices import H100, assumed_target
from tests import cache

# Mosaic keeps to the first one that a process compiles for, whatever it is asked later.
CAPABILITY = 9, 0

# XLA would compile several versions of each of its own fusions. Our kernels are the same without.
UNTUNED = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


def _description():
    config = Path(__file__).with_name("h100.txtpb").read_text()
    config = re.sub("major: 9", "major: {} minor: {}".format(*CAPABILITY), config)
    if CAPABILITY < (9, 0):
        config = config.replace("feature_extension: ACCELERATED_FEATURES", "")
    return config


@functools.cache
def devices(count=1):
    config, shape = _description(), f"1x1x{count}"
    return topologies.get_topology_desc("", "cuda", target_config=config, topology=shape).devices


@contextlib.contextmanager
def checking_signs():
    """Mosaic tracks signs apart from dtypes, and some of its rules let the two disagree."""
    from jax._src.pallas.mosaic_gpu import lowering

    def checked(x, dtype, ensure=lowering._ensure_fa):
        x = ensure(x, dtype)
        assert x.is_signed == lowering.mgpu_utils.is_signed(dtype), f"a {dtype} has the wrong sign"
        return x

    with mock.patch.object(lowering, "_ensure_fa", checked):
        yield


@contextlib.contextmanager
def lowered(f, *args, shardings=None):
    """`f` for the GPU, to be compiled inside the block. `shardings` has one for each argument."""
    one = jax.sharding.make_single_device_sharding(devices()[0])
    shapes = jax.tree.map(
        lambda x, sharding: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
        args,
        jax.tree.broadcast(shardings or one, args),
    )
    card = H100._replace(capability=CAPABILITY)
    with (
        assumed_target(card),
        # Without a device, Mosaic would allow any card the shared memory of an H100.
        mock.patch("jax.experimental.mosaic.gpu.core._SMEM_SIZE_BOUND", card.shared_bytes),
        checking_signs(),
    ):
        yield jax.jit(f).lower(*shapes)


def executable(f, *args, **options):
    """`f`, whose kernels have all been through ptxas."""
    with lowered(f, *args, **options) as module:
        return module.compile(UNTUNED)


def program(f, *args, **options):
    """The optimized HLO of `f`. Without its GPU, JAX could not load it from its cache."""
    with lowered(f, *args, **options) as module:
        key = _compiler_versions(), _description(), module.as_text()
        return cache.text(key, lambda: module.compile(UNTUNED).as_text())


def lowered_kernels(f, *args):
    """The names of those that Mosaic has accepted, for a program that would keep ptxas long."""
    with lowered(f, *args) as module:
        return set(re.findall(r"jaxalg_(\w+)_mosaic_gpu", module.as_text()))


@functools.cache
def _compiler_versions():
    packages = importlib.metadata.distributions()
    return sorted((x.name, x.version) for x in packages if x.name.startswith(("jax", "nvidia")))


def collectives_in(program):
    kinds = "all-gather|all-reduce|all-to-all|reduce-scatter|collective-permute"
    return collections.Counter(re.findall(rf" ({kinds})(?:-start)?\(", program))
