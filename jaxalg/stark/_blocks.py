"""Tables whose rows are split over the devices of a mesh."""

from jax.sharding import Mesh

from jaxalg._backend import device_count
from jaxalg.stark._field import FieldArray


def check_blocks(mesh: Mesh, name: str, table: FieldArray, rows: int) -> None:
    devices = device_count(mesh)
    if devices.bit_count() != 1:
        raise ValueError(f"mesh must have a power of two of devices, not {devices}")
    if table.ndim != 2:
        raise ValueError(f"on a mesh, {name} must have shape (columns, rows), not {table.shape}")
    if rows < 2 * devices**2:
        raise ValueError(
            f"a table on {devices} devices needs {2 * devices**2} rows or more, not {rows}: "
            "leave mesh out"
        )
