"""The devices that are there, and the GPU that kernels are traced for."""

import functools
from typing import NamedTuple

import jax
from jax.extend.backend import backends

from jaxalg._checks import require_x64

THREADS_PER_SM = {(8, 0): 2048, (9, 0): 2048, (10, 0): 2048, (10, 3): 2048}
LEAST_THREADS_PER_SM = 1536  # on the other cards
SHARED_BYTES = {(8, 0): 163 * 2**10, (9, 0): 227 * 2**10, (10, 0): 227 * 2**10}  # of a block
LEAST_SHARED_BYTES = 99 * 2**10  # on the other cards


class Target(NamedTuple):
    capability: tuple[int, int]
    sm_count: int

    @property
    def resident_threads(self) -> int:
        return THREADS_PER_SM.get(self.capability, LEAST_THREADS_PER_SM) * self.sm_count

    @property
    def shared_bytes(self) -> int:
        return SHARED_BYTES.get(self.capability, LEAST_SHARED_BYTES)


H100 = Target((9, 0), 132)

# Part of jit's cache key. Tests set it to compile for a GPU that is not there.
assumed_target = jax.make_user_context(None)


@functools.cache
def local_gpus() -> list[Target]:
    found = []
    for device in jax.local_devices(backend="cuda") if "cuda" in backends() else ():
        major, minor = device.compute_capability.split(".")
        found.append(Target((int(major), int(minor)), device.core_count))
    return found


def target() -> Target:
    """The first local GPU, or an H100 where there is none."""
    return assumed_target.value or next(iter(local_gpus()), H100)


def default_device() -> jax.Device:
    device = jax.config.jax_default_device  # a device, the name of a platform, or None
    return jax.local_devices(backend=device)[0] if isinstance(device, str | None) else device


def host_device() -> jax.Device:
    """The CPU, unless `JAX_PLATFORMS` has left it out."""
    return jax.local_devices(backend="cpu")[0] if "cpu" in backends() else default_device()


def require_float64(what: str) -> None:
    """A TPU only imitates float64, with fewer bits, and Apple's GPUs have none."""
    require_x64(what)
    if (device := default_device()).platform not in ("cpu", "gpu"):
        raise ValueError(
            f"{what} needs IEEE float64, which a {device.device_kind} lacks: "
            "work under jax.default_device('cpu')"
        )
