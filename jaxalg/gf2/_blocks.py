"""Matrices whose rows are split over the devices of a mesh."""

from typing import Any

from jaxalg._backend import device_count
from jaxalg.gf2._matrix import BitMatrix


def check_blocks(mesh: Any, **matrices: BitMatrix) -> None:
    devices = device_count(mesh)
    for name, a in matrices.items():
        if len(a.shape) != 2:
            raise ValueError(f"on a mesh, {name} must be one matrix: shard a batch with shard_map")
        if len(a) % devices:
            raise ValueError(
                f"the {len(a)} rows of {name} do not split evenly over {devices} devices: "
                "add zero rows with gf2.concatenate"
            )
