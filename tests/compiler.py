"""Compiling down to a GPU's machine code, on a machine that need not have one."""

import functools
import re
from pathlib import Path

import jax
from jax.experimental import topologies

from jaxalg._backend import choice


@functools.cache
def device(capability=(9, 0)):
    config = Path(__file__).with_name("h100.txtpb").read_text()
    if capability != (9, 0):
        config = re.sub(r"major: 9\s.*", "major: {} minor: {}".format(*capability), config)
        config = config.replace("feature_extension: ACCELERATED_FEATURES", "")
    return topologies.get_topology_desc("", "cuda", target_config=config, topology="1x1x1").devices[
        0
    ]


def program(f, *args, capability=(9, 0)):
    """The optimized HLO of `f`, whose kernels have all been through ptxas."""
    sharding = jax.sharding.SingleDeviceSharding(device(capability))
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), args)
    with choice.assumed_target(choice.H100._replace(capability=capability)):
        return jax.jit(f).lower(*shapes).compile().as_text()
