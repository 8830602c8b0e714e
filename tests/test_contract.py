"""What every public array function promises. docs/contract.md states it."""

import functools
import operator
import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

import jaxalg
from jaxalg._backend import default_device, kernels_in
from jaxalg._backend.devices import H100, assumed_target
from jaxalg._values import Record
from jaxalg.stark._field import FieldArray
from jaxalg.testing import _assert_same_bits
from tests import compiler
from tests.samples import SAMPLES

ROWS = PartitionSpec("x")

# One sample for each launcher, and then for each other way to reach a device or carry a derivative.
MECHANISMS = "matmul", "multiply", "product", "closest", "rref", "osd", "commit", "small_bases"
# Their families' tests batch these on a CPU, where they take the longest to compile.
BATCHED_ELSEWHERE = "prove", "sparse_solver", "sparse_lu", "decode", "babai", "projected", "search"

pytestmark = pytest.mark.exhaustive


def cases(names):
    """One worker takes all tests of a sample, which share compilations."""
    marks = {x: [pytest.mark.xdist_group(x), *[pytest.mark.smoke] * (x == "matmul")] for x in names}
    return [pytest.param(x, marks=marks[x]) for x in names]


@pytest.fixture(params=cases(SAMPLES))
def sample(request):
    return SAMPLES[request.param]


each_mechanism = pytest.mark.parametrize("sample", cases(MECHANISMS), indirect=True)
each_launcher = pytest.mark.parametrize("sample", cases(MECHANISMS[:4]), indirect=True)


def draws(sample, count):
    return [jax.device_put(sample.draw(np.random.default_rng(seed))) for seed in range(count)]


def quick_jit(f, **options):
    """For one side of a comparison. The other is optimized, so a CPU can spare LLVM."""
    spared = {"xla_backend_optimization_level": 0} if default_device().platform == "cpu" else {}
    return jax.jit(f, compiler_options=spared, **options)


def stack(trees, axis=0):
    return jax.tree.map(lambda *leaves: np.stack(leaves, axis), *trees)


def nested_vmap(sample):
    """Three first arguments, along their last axis, against two of each other argument."""
    members = draws(sample, 6)
    if len(members[0]) == 1:
        grid = [members[:3], members[3:]]
        return jax.vmap(jax.vmap(sample.f, -1)), stack([stack(row, -1) for row in grid]), grid
    firsts, others = [args[0] for args in members[:3]], [args[1:] for args in members[:2]]
    rest = len(others[0])
    f = jax.vmap(jax.vmap(sample.f, (-1, *[None] * rest)), (None, *[0] * rest))
    return f, (stack(firsts, -1), *stack(others)), [[(x, *y) for x in firsts] for y in others]


def sharded(f, devices, count):
    """Shards the last of `count` arguments, and gives every device the others whole."""

    def on_shard(*args):
        result = f(*args[:-1], jax.tree.map(lambda x: x[0], args[-1]))
        return jax.tree.map(lambda x: x[None], result)

    specs = (*[PartitionSpec()] * (count - 1), ROWS)
    return jax.shard_map(on_shard, mesh=Mesh(devices, "x"), in_specs=specs, out_specs=specs[-1])


def test_it_traces_under_shard_map_with_no_callback_or_collective(sample):
    members = draws(sample, len(jax.devices()))
    f = sharded(sample.f, jax.devices(), len(members[0]))
    args = *jax.device_get(members[0][:-1]), stack([args[-1] for args in members])
    assert not re.search(
        r"callback|stablehlo\.(all_|collective)", jax.jit(f).lower(*args).as_text()
    )


@each_launcher
def test_scan(sample):
    members = draws(sample, 2)
    scanned = quick_jit(lambda xs: jax.lax.map(lambda args: sample.f(*args), xs))
    _assert_same_bits(scanned(stack(members)), stack([sample.f(*args) for args in members]))


@pytest.mark.parametrize(
    "sample", cases([x for x in SAMPLES if x not in BATCHED_ELSEWHERE]), indirect=True
)
def test_nested_vmap(sample):
    f, args, grid = nested_vmap(sample)
    expected = stack([stack([sample.f(*jax.device_put(x)) for x in row]) for row in grid])
    _assert_same_bits(jax.jit(f)(*args), expected)


def test_empty_vmap(sample):
    (args,) = draws(sample, 1)
    shapes = args, jax.eval_shape(sample.f, *args)
    nothing = jax.tree.map(lambda x: np.zeros((0, *x.shape), x.dtype), shapes)
    _assert_same_bits(jax.jit(jax.vmap(sample.f))(*nothing[0]), nothing[1])


@each_mechanism
def test_shard_map(sample):
    devices = jax.devices()
    members = draws(sample, len(devices))
    shared, lasts = members[0][:-1], [args[-1] for args in members]
    expected = stack([sample.f(*shared, x) for x in lasts])
    f = sharded(sample.f, devices, len(shared) + 1)
    args = *jax.device_get(shared), stack(lasts)
    compiled = quick_jit(f).lower(*args).compile()
    assert not compiler.collectives_in(compiled.as_text())
    _assert_same_bits(compiled(*args), expected)


@each_mechanism
def test_automatic_mesh(sample):
    """One axis of the mesh splits the batch, and the other each member, mostly unevenly."""
    devices = np.array(jax.devices())
    mesh, members = Mesh(devices.reshape(min(2, len(devices)), -1), ("x", "y")), draws(sample, 2)

    def split(x):
        spec = PartitionSpec(*"xy"[: x.ndim])
        return jax.lax.with_sharding_constraint(x, NamedSharding(mesh, spec))

    f = quick_jit(lambda batch: jax.vmap(sample.f)(*jax.tree.map(split, batch)))
    batch = jax.device_put(stack(members), NamedSharding(mesh, PartitionSpec()))
    _assert_same_bits(f(batch), stack([sample.f(*args) for args in members]))


@each_launcher
def test_a_mesh_that_only_jit_names(sample):
    """The arguments are on the host, so nothing shows a mesh while the function is traced."""
    devices = jax.devices("cpu")[:2]
    sharding = NamedSharding(Mesh(devices, "x"), ROWS)
    f = quick_jit(jax.vmap(sample.f), in_shardings=sharding, out_shardings=sharding)
    with jax.default_device(devices[0]):
        members = draws(sample, 2)
        _assert_same_bits(f(*stack(members)), stack([sample.f(*args) for args in members]))


@each_mechanism
def test_explicit_mesh_takes_whole_arrays_and_asks_for_shard_map(sample):
    members, mesh = draws(sample, 4), Mesh(jax.devices("cpu"), "x", (AxisType.Explicit,))
    whole, split = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), "x"))
    jax.eval_shape(sample.f, *jax.device_put(members[0], whole))
    with pytest.raises(ValueError, match=r"inside jax\.shard_map"):
        jax.eval_shape(jax.vmap(sample.f), *jax.device_put(stack(members), split))


@each_mechanism
def test_a_derivative_keeps_the_results_and_is_zero_for_discrete_ones(sample):
    """The integers among the arguments depend on t, by steps."""

    def total(t):
        def stepped(x):
            return x + jnp.floor(t).astype(x.dtype) if jnp.issubdtype(x.dtype, jnp.integer) else x

        results = sample.f(*jax.tree.map(stepped, args))
        return t + sum(x.astype(t.dtype).sum() for x in jax.tree.leaves(results)), results

    (args,) = draws(sample, 1)
    slope, results = quick_jit(jax.grad(total, has_aux=True))(np.float32(0.5))
    assert slope == 1
    _assert_same_bits(results, sample.f(*args))


def test_without_x64(sample):
    (args,) = draws(sample, 1)
    if sample.needs_x64:
        with jax.enable_x64(False), pytest.raises(ValueError, match="jax_enable_x64"):
            sample.f(*args)
        return
    run = jax.eval_shape if sample.rounds else operator.call  # the solver's own tests compute so
    expected = run(sample.f, *args)
    with jax.enable_x64(False):
        found = run(sample.f, *draws(sample, 1)[0])
    (chex.assert_trees_all_equal_shapes_and_dtypes if sample.rounds else _assert_same_bits)(
        found, expected
    )


def host_arrays_in(sample, byte_order):
    """The caller's arrays, and those that a program holds once the sample is called on them."""
    given = []

    def on_host(x):
        if isinstance(x, Record | FieldArray):  # whose arrays users do not supply
            return x
        x = np.array(x, x.dtype.newbyteorder(byte_order))
        if x.dtype.name == "int32" and sample is not SAMPLES["sparse_maps"]:
            x &= 1  # the host refuses an index that is out of range
        given.append(x)
        return x

    args = jax.tree.map(
        on_host, draws(sample, 1)[0], is_leaf=lambda x: isinstance(x, Record | FieldArray)
    )
    return given, jax.make_jaxpr(lambda: sample.f(*args))().consts


def test_no_call_sees_a_later_write_or_a_byte_order(sample):
    given, held = host_arrays_in(sample, "<")
    assert not any(np.may_share_memory(x, np.asarray(y)) for x in given for y in held)
    _assert_same_bits(*(list(map(np.asarray, x)) for x in (host_arrays_in(sample, ">")[1], held)))


def test_a_shared_buffer_would_be_seen():
    careless = SAMPLES["convert"]._replace(f=jax.jit(jnp.negative))
    with pytest.raises(AssertionError):
        test_no_call_sees_a_later_write_or_a_byte_order(careless)


def test_reprs_survive_transformations(sample):
    (args,) = draws(sample, 1)
    shapes = jax.eval_shape(sample.f, *args)
    for tree in (args, shapes, jax.tree.map(lambda _: 0, (args, shapes))):
        assert "object at 0x" not in repr(tree)


def launches_and_loops(f, args):
    with compiler.lowered(f, *args) as module:
        parts = re.split(r"func\.func \w+ @([^(]+)", module.as_text())
    bodies = dict(zip(parts[1::2], parts[2::2], strict=True))

    @functools.cache
    def count(word, name="main"):
        called = re.findall(r"\bcall @([^(]+)", bodies[name])
        return bodies[name].count(word) + sum(count(word, x) for x in called)

    return count("custom_call @mosaic_gpu"), count("stablehlo.while")


@pytest.mark.compiler
def test_kernels_compile_for_hopper_and_run_once_under_vmap(sample):
    f, args, _ = nested_vmap(sample)
    assert set(kernels_in(compiler.program(f, *args))) == set(sample.kernels.split())
    single, batched = (launches_and_loops(*x) for x in [(sample.f, draws(sample, 1)[0]), (f, args)])
    assert batched[0] == single[0] >= len(sample.kernels.split()) and batched[1] <= single[1]


@pytest.mark.compiler
@each_mechanism
def test_kernels_trace_under_shard_map_and_without_x64(sample):
    with jax.enable_x64(sample.needs_x64), jaxalg.implementation("pallas"):
        members = draws(sample, len(jax.devices("cpu")))
        f = sharded(sample.f, jax.devices("cpu"), len(members[0]))
        traced = jax.jit(f).trace(*members[0][:-1], stack([args[-1] for args in members]))
        assert all(f"jaxalg_{name}" in str(traced.jaxpr) for name in sample.kernels.split())


@pytest.mark.compiler
def test_a_program_that_was_traced_for_a_gpu_lowers_for_a_cpu(sample):
    """Only then is the portable version traced, and it must have the kernel's types."""
    f, args, _ = nested_vmap(sample)
    with assumed_target(H100):
        traced = jax.jit(f).trace(*args)
    assert "mosaic" not in traced.lower(lowering_platforms=("cpu",)).as_text()


@pytest.mark.compiler
@pytest.mark.parametrize("sample", cases(["rref"]), indirect=True)
@pytest.mark.parametrize("test", [test_shard_map, test_automatic_mesh])
def test_a_mesh_of_cpus_works_beside_a_gpu(test, sample):
    with assumed_target(H100):
        test(sample)


@pytest.mark.gpu
def test_a_gpu_runs_the_kernels_with_the_bits_of_a_cpu(sample):
    f, args, grid = nested_vmap(sample)
    compiled = jax.jit(f).lower(*args).compile()
    assert set(kernels_in(compiled.as_text())) == set(sample.kernels.split())
    with jax.default_device(cpu := jax.devices("cpu")[0]), jaxalg.implementation("xla"):
        one = quick_jit(sample.f)
        expected = stack([stack([one(*jax.device_put(x, cpu)) for x in row]) for row in grid])
    if sample.rounds:
        chex.assert_trees_all_close(jax.device_get(compiled(*args)), expected, rtol=1e-7, atol=1e-6)
    else:
        _assert_same_bits(compiled(*args), expected)
