"""One of two processes that run the jobs of a mesh together. It takes a port and its number."""

import sys

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import NamedSharding, PartitionSpec

from jaxalg import gf2, lattice, stark
from jaxalg.testing import _assert_same_bits
from tests.samples import base, matrix
from tests.test_meshes import instance


def main(port, number):
    address = f"127.0.0.1:{port}"
    jax.config.update("jax_enable_x64", True)
    jax.distributed.initialize(address, 2, number, coordinator_bind_address=address)
    mesh, rng = jax.make_mesh((2,), ("x",)), np.random.default_rng(0)
    assert [device.process_index for device in mesh.devices] == [0, 1]

    def from_own_rows(x):
        own = np.split(np.asarray(x), 2)[number]
        return jax.make_array_from_process_local_data(NamedSharding(mesh, PartitionSpec("x")), own)

    def jobs(a, evals, mesh=None):
        table = stark.lde(evals, 2, bit_reversed=True, mesh=mesh)
        tree = stark.commit(table, bit_reversed=True, mesh=mesh)
        hits = lattice.search(*instance(np.random.default_rng(0)), 300, mesh=mesh)
        return gf2.rref(gf2.matmul(a, a, mesh=mesh), mesh=mesh), tree.open(table, 5), hits

    args = matrix(rng, 200, 200), base(rng, 4, 16)
    shared = jobs(*jax.tree.map(from_own_rows, args), mesh)
    _assert_same_bits(process_allgather(shared, tiled=True), jobs(*args))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
