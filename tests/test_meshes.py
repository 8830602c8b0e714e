"""The jobs that take a mesh, against the same jobs on one device."""

import functools
import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxalg import ext, gf2, lattice, stark
from jaxalg._backend import Peers, kernels_in
from jaxalg.combinatorics import Combinations, SparseVectors
from jaxalg.gf2._rref import _rref
from jaxalg.testing import _assert_same_bits
from tests import compiler
from tests.samples import base, matrix, words64

ROWS, WHOLE = PartitionSpec("x"), PartitionSpec()

pytestmark = pytest.mark.exhaustive


@pytest.fixture(params=["automatic", "explicit", pytest.param("gpu", marks=pytest.mark.gpu)])
def mesh(request, unoptimized):
    """XLA splits a program before LLVM sees it."""
    if request.param == "gpu":
        yield Mesh(jax.devices("gpu"), "x")
        return
    devices = np.array(jax.devices("cpu"))
    with jax.default_device(devices[0]):
        if request.param == "automatic":
            yield Mesh(devices, "x")
        else:
            yield Mesh(devices.reshape(2, 2), ("x", "y"), (AxisType.Explicit,) * 2)


explicit_only = pytest.mark.parametrize("mesh", ["explicit"], indirect=True)
cpus_only = pytest.mark.parametrize("mesh", ["automatic", "explicit"], indirect=True)


def assert_split(mesh, tree, axis):
    for x in jax.tree.leaves(tree):
        assert x.addressable_shards[0].data.shape[axis] * mesh.size == x.shape[axis]


def awkward(rng):
    """Rank is scarce, and unevenly shared: one device has none, and a run of columns is empty."""
    entries = rng.integers(0, 2, (360, 150)) @ rng.integers(0, 2, (150, 700)) % 2
    entries[90:180], entries[:, 40:400] = 0, 0
    entries[:300, :20] = 0  # so only the last device has pivots there, and the rank gains 20
    return gf2.pack(entries)


@pytest.mark.plain
def test_product(mesh, rng):
    a, b = matrix(rng, 36, 300), matrix(rng, 300, 45)
    product = gf2.matmul(a, b, mesh=mesh)
    assert_split(mesh, product, 0)
    np.testing.assert_array_equal(product, np.array(a, int) @ np.array(b, int) % 2)


def test_row_reduction(mesh, rng):
    a = awkward(rng)
    echelon = gf2.rref(a, transform=True, mesh=mesh)
    assert_split(mesh, (echelon.matrix, echelon.transform), 0)
    _assert_same_bits(echelon, gf2.rref(a, transform=True))
    assert gf2.rank(a, mesh=mesh) == echelon.rank == 170


@pytest.mark.parametrize("shape", [(0, 5), (8, 0), (4, 70), (200, 3)])
def test_row_reduction_of_odd_shapes(shape, rng):
    a = jax.device_get(matrix(rng, *shape))
    _assert_same_bits(gf2.rref(a, mesh=Mesh(jax.devices("cpu"), "x")), gf2.rref(a))


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [4 * 90, 4 * 8200])
def test_kernels_reduce_with_peers_that_vmap_stands_in_for(rows, rng):
    a = gf2.concatenate([matrix(rng, rows, 4100)] * 2, axis=1)
    blocks = gf2.BitMatrix(a.words.reshape(4, rows // 4, -1), a.columns)
    joint = jax.vmap(lambda a: _rref(a, False, Peers(("x",))).matrix.words, axis_name="x")(blocks)
    np.testing.assert_array_equal(jnp.concatenate(joint), gf2.rref(a).matrix.words)


def committed(evals, leaves, mesh=None, bit_reversed=True):
    table = stark.lde(evals, 2, bit_reversed=bit_reversed, mesh=mesh)
    tree = stark.commit(table, bit_reversed=bit_reversed, mesh=mesh)
    return table, tree.root, tree.open(table, leaves), tree.nodes


@pytest.mark.parametrize(
    ("mesh", "bit_reversed"),
    [
        ("automatic", False),
        ("explicit", True),
        *(pytest.param("gpu", x, marks=pytest.mark.gpu) for x in (False, True)),
    ],
    indirect=["mesh"],
)
def test_extension_and_commitment(bit_reversed, mesh, rng):
    evals = base(rng, 5, 32) if bit_reversed else stark.Ext3(words64(rng, 4, 32, 3))
    results = committed(evals, np.arange(32), mesh, bit_reversed)
    assert_split(mesh, results[0], 1)
    _assert_same_bits(results, committed(evals, np.arange(32), None, bit_reversed))


@explicit_only
def test_several_tables_with_a_cap_and_a_traced_offset(mesh, rng):
    tables, leaves = [base(rng, 4, 32), stark.Ext3(words64(rng, 4, 32, 3))], np.array([9, 2, 3])

    def job(offset, mesh):
        extended = [stark.lde(x, 2, offset, mesh=mesh) for x in tables]
        tree = stark.commit(extended, 4, byte_order="little", cap=8, mesh=mesh)
        return tree.cap, tree.open(extended, leaves, pruned=True)

    _assert_same_bits(jax.jit(functools.partial(job, mesh=mesh))(5), job(5, None))


@explicit_only
def test_poseidon2_on_tables_of_two_heights(mesh, rng):
    tables = [
        stark.KoalaBear(words64(rng, 5, 64)),
        stark.Ext4(words64(rng, 4, 32, 4), stark.KoalaBear),
    ]

    def job(mesh):
        extended = [stark.lde(x, 2, mesh=mesh) for x in tables]
        tree = stark.commit(extended, hash="poseidon2", mesh=mesh)
        return tree.nodes, tree.open(extended, np.array([63, 2, 30]))

    _assert_same_bits(job(mesh), job(None))


@cpus_only
def test_the_results_of_a_job_can_be_used(mesh, rng):
    a, evals = awkward(rng), base(rng, 5, 32)

    def used(mesh):
        echelon = gf2.rref(a, transform=True, mesh=mesh)
        table = stark.lde(evals, 2, bit_reversed=True, mesh=mesh)
        rows = echelon.matrix[: echelon.rank], gf2.solve(echelon, np.ones(len(a), int))
        return rows, table[:, 3:10], table[:, echelon.pivots[:2]], table.ravel()

    _assert_same_bits(used(mesh), used(None))


def test_field_arithmetic_leaves_a_table_sharded(mesh, rng):
    def f(words):
        return stark.Goldilocks(words) * stark.Ext3([1, 2, 3]) + 1

    words = words64(rng, 5, 32)
    split = jax.device_put(words, NamedSharding(mesh, PartitionSpec(None, mesh.axis_names)))
    compiled = jax.jit(f).lower(split).compile()
    assert not compiler.collectives_in(compiled.as_text())
    assert_split(mesh, compiled(split), 1)
    _assert_same_bits(compiled(split), f(words))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_derivatives_keep_their_bits_on_a_mesh(kind, rng):
    prepared, target = instance(rng)[0], 1e3 * rng.normal(size=(60, 2))
    derivative = jax.grad(lambda x: (lattice.babai(prepared, x).squared_norm / 7).sum())
    sharding = NamedSharding(Mesh(jax.devices("cpu")[:3], "x", (kind,)), ROWS)
    with jax.set_mesh(sharding.mesh):
        shared = jax.jit(derivative)(jax.device_put(target, sharding))
    _assert_same_bits(shared, jax.jit(derivative)(target))


def test_derivatives_keep_their_bits_on_a_mesh_that_only_jit_names(rng):
    prepared, target = jax.device_get(instance(rng)[0]), 1e3 * rng.normal(size=(60, 2))
    derivative = jax.grad(lambda x: (lattice.babai(prepared, x).squared_norm / 7).sum())
    sharding = NamedSharding(Mesh(jax.devices("cpu")[:3], "x"), ROWS)
    shared = jax.jit(derivative, in_shardings=sharding, out_shardings=sharding)(target)
    _assert_same_bits(shared, jax.jit(derivative)(target))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_host_steps_and_host_arguments_under_a_set_mesh(kind, rng):
    mesh, batch = Mesh(jax.devices("cpu"), "x", (kind,)), jax.device_get(matrix(rng, 4, 9, 9))
    with jax.set_mesh(mesh):
        ranks = jax.jit(gf2.rank, in_shardings=ROWS)(batch)
        assert Combinations(9, 2).rank([1, 3]) == 9
        assert ext.resolve(ext.sphere(), 3, 3, progress=False).dimension(3, 3) == 1
    _assert_same_bits(ranks, gf2.rank(batch))


def instance(rng):
    vectors = rng.integers(-999, 999, (8, 2))
    prepared = lattice.prepare([[101, 3], [7, 97]])
    return prepared, vectors[0], vectors[1:], SparseVectors(7, 2, [-1, 1, 3])


def test_search(mesh, rng):
    args = instance(rng)
    for threshold, start in (300, 0), (300, 150), (np.inf, 3), (-1, 0):
        find = functools.partial(lattice.search, start=start, count=101, capacity=32)
        hits = find(*args, threshold, mesh=mesh)
        assert bool(hits.count) == (threshold > 0)
        _assert_same_bits(hits, find(*args, threshold))


def test_sweep(rng):
    args, mesh = (*jax.device_get(instance(rng)), 300), Mesh(jax.devices("cpu")[:3], "x")
    found = lattice.sweep(*args, start=5, mesh=mesh)
    assert len(found.ranks) > 3
    jax.tree.map(np.testing.assert_array_equal, found, lattice.sweep(*args, start=5))


@pytest.mark.plain
def test_what_does_not_split_is_refused(rng):
    four, three = Mesh(jax.devices("cpu"), "x"), Mesh(jax.devices("cpu")[:3], "x")
    mixed = Mesh(four.devices.reshape(2, 2), ("x", "y"), (AxisType.Auto, AxisType.Explicit))
    for call, message in [
        (lambda: gf2.matmul(gf2.eye(4, 6), gf2.eye(6), mesh=four), "6 rows of b.*4 devices"),
        (lambda: gf2.rref(gf2.zeros((4, 4, 4)), mesh=four), "one matrix"),
        (lambda: gf2.rank(gf2.eye(4), mesh=mixed), "all automatic or all explicit"),
        (lambda: stark.lde(base(rng, 3, 64), 2, mesh=three), "power of two of devices"),
        (lambda: stark.lde(base(rng, 64), 2, mesh=four), r"\(columns, rows\)"),
        (lambda: stark.commit(base(rng, 4, 16), mesh=four), "32 rows or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="make_mesh"):
        lattice.search(*instance(rng), 1, mesh=jax.devices())


def test_two_processes():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.one_of_two", str(port), str(k)],
            cwd=Path(__file__).parents[1],
            env={**os.environ, "JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"},
        )
        for k in range(2)
    ]
    try:
        assert [process.wait(600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.compiler
class TestOnEightH100s:
    """Compiled only, at sizes that no one card could hold."""

    CARD = 80e9

    def compiled(self, f, *args, specs):
        mesh = Mesh(compiler.devices(count=8), "x")
        shardings = tuple(NamedSharding(mesh, spec) for spec in specs)
        compiled = compiler.executable(functools.partial(f, mesh=mesh), *args, shardings=shardings)
        sizes, text = compiled.memory_analysis(), compiled.as_text()
        held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
        return held, kernels_in(text), compiler.collectives_in(text)

    def square(self, n):
        return gf2.BitMatrix(jax.ShapeDtypeStruct((n, n // 32), jnp.uint32), n)

    def test_product(self):
        a = self.square(2**19)
        held, kernels, collectives = self.compiled(gf2.matmul, a, a, specs=(ROWS, ROWS))
        assert held < 4 * a.words.size < self.CARD
        assert "gf2_matmul" in kernels
        assert set(collectives) == {"collective-permute"}

    def test_row_reduction(self):
        a = self.square(2**20)
        held, kernels, _ = self.compiled(gf2.rref, a, specs=(ROWS,))
        assert held < self.CARD < 4 * a.words.size
        assert {"gf2_matmul", "gf2_pivots"} <= set(kernels)

    def test_extension_and_commitment(self):
        def f(evals, mesh):
            table = stark.lde(evals, 2, bit_reversed=True, mesh=mesh)
            return table, stark.commit(table, bit_reversed=True, mesh=mesh)

        evals = jax.eval_shape(stark.Goldilocks, jax.ShapeDtypeStruct((512, 2**24), jnp.uint64))
        held, kernels, collectives = self.compiled(f, evals, specs=(ROWS,))
        assert held < self.CARD < 2 * 8 * evals.size
        assert {"ntt_pass", "merkle_leaves"} <= set(kernels)
        assert collectives == {"all-to-all": 1, "all-gather": 1}  # the latter of the eight roots

    def test_search(self, rng):
        args = *instance(rng), np.float64(300)
        _, kernels, collectives = self.compiled(lattice.search, *args, specs=[WHOLE] * 5)
        assert "guess_search" in kernels
        assert set(collectives) == {"all-gather", "all-reduce"}

    @pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
    def test_a_kernel_that_is_given_sharded_arrays(self, kind, rng):
        sharding = NamedSharding(Mesh(compiler.devices(count=8), "x", (kind,)), ROWS)
        program = compiler.program(gf2.rank, matrix(rng, 8, 9, 9), shardings=sharding)
        assert "gf2_eliminate" in kernels_in(program)

    def test_a_kernel_whose_own_arguments_show_no_mesh(self):
        def f(x):
            return x + gf2.rank(gf2.random(jax.random.key(0), (8, 9, 9)))

        sharding = NamedSharding(Mesh(compiler.devices(count=8), "x"), ROWS)
        program = compiler.program(f, np.zeros(8, np.int32), shardings=sharding)
        assert "gf2_eliminate" in kernels_in(program)
        assert not compiler.collectives_in(program)
