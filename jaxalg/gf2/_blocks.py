"""Matrices whose rows are split over the devices of a mesh."""

from jax.sharding import Mesh

from jaxalg._backend import device_count
from jaxalg.gf2._packed import Matrix


def check_blocks(mesh: Mesh, **matrices: Matrix) -> None:
    devices = device_count(mesh)
    for name, a in matrices.items():
        if len(a.shape) != 2:
            raise ValueError(f"on a mesh, {name} must be one matrix: shard a batch with shard_map")
        if len(a) % devices:
            raise ValueError(
                f"the {len(a)} rows of {name} do not split evenly over {devices} devices: "
                "add zero rows with gf2.concatenate"
            )
