import os
import re
import subprocess
import sys
import unittest

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxalg
from jaxalg import gf2, stark, testing
from jaxalg._backend import SERIAL, choice, choose, kernels_in, merge_batches
from jaxalg._backend.devices import H100, Target, assumed_target
from jaxalg._backend.launch import batching
from tests import cache, compiler
from tests.samples import SAMPLES, matrix, words64

BACKENDS = "serial", "gpu"


def reaching_all_kernels():
    """A few samples. Each goes to the worker that traces it for the contract."""
    reached = set()
    for name, sample in sorted(SAMPLES.items(), key=lambda x: -len(x[1].kernels.split())):
        if not reached >= set(sample.kernels.split()) or name == "poseidon2":
            reached |= set(sample.kernels.split())
            yield pytest.param(name, marks=pytest.mark.xdist_group(name))


needs_kernels = pytest.mark.skipif(not choice.KERNELS_SUPPORTED, reason="needs JAX 0.11.2 or later")


def scatter_squares(start, x, places):
    """Toggles start[places[i]] by x[i]**2, and lists the squares."""

    def kernel(threads, start, x, places):
        def body(i, x, places, toggled, squares):
            squares[i] = x[i] * x[i]
            threads.xor_into(toggled, (places[i],), squares[i])

        outputs = [start, jax.ShapeDtypeStruct(x.shape, x.dtype)]
        return threads.for_each(x.size, body, [x, places], outputs)

    return choose(lambda *args: kernel(SERIAL, *args), kernel, start, x, places)


@pytest.mark.parametrize("count", [0, 1, 129])
@pytest.mark.parametrize("in_axes", [(0, None, None), (None, 0, 0)])
def test_the_launcher_under_vmap(count, in_axes, rng, backend):
    args = [rng.integers(0, 5, (3, n), np.uint32) for n in (5, count, count)]
    args = [x if axis == 0 else x[0] for x, axis in zip(args, in_axes, strict=True)]
    toggled, squares = jax.jit(jax.vmap(scatter_squares, in_axes))(*args)
    start, x, places = (np.array(np.broadcast_to(x, (3, x.shape[-1]))) for x in args)
    np.bitwise_xor.at(start, (np.arange(3)[:, None], places), x * x)
    np.testing.assert_array_equal(toggled, start)
    np.testing.assert_array_equal(squares, x * x)


def test_the_launcher_with_constant_repeated_and_unused_arrays(backend):
    def f(x):
        zeros = jnp.zeros(3, jnp.uint32)
        return scatter_squares(x, x, x)[0], scatter_squares(zeros, zeros + 2, zeros)[1]

    assert [y.tolist() for y in jax.jit(f)(np.uint32([2, 0, 1]))] == [[2, 1, 5], [4, 4, 4]]


def test_too_many_items_are_refused():
    with pytest.raises(ValueError, match="split the batch"):
        SERIAL.for_each(batching.MAX_ITEMS + 1, None, [], [])


def test_an_unknown_implementation_is_refused():
    with pytest.raises(ValueError, match="'auto', 'xla' or 'pallas'"):
        jaxalg.implementation("triton")


def test_pallas_raises_on_a_cpu(rng):
    sample = SAMPLES["combinations"]
    with jax.default_device(jax.devices("cpu")[0]):
        args = jax.device_put(sample.draw(rng))
        sample.f(*args)  # the cached program must not serve the next call
        with jaxalg.implementation("pallas"), pytest.raises(ValueError, match=r"CPU|'auto'"):
            sample.f(*args)


@needs_kernels
def test_pallas_raises_on_the_wrong_gpu(rng):
    sample, blackwell = SAMPLES["matmul"], Target((10, 0), 148)
    with (
        assumed_target(blackwell),
        jaxalg.implementation("pallas"),
        pytest.raises(ValueError, match=r"capability 8\.0 to 9\.0"),
    ):
        jax.eval_shape(sample.f, *sample.draw(rng))


@pytest.mark.compiler
def test_xla_keeps_kernels_out(rng):
    sample = SAMPLES["combinations"]
    assert kernels_in(compiler.program(sample.f, *sample.draw(rng)))
    with jaxalg.implementation("xla"):
        assert not kernels_in(compiler.program(sample.f, *sample.draw(rng)))


@pytest.mark.compiler
@pytest.mark.any_gpu
@pytest.mark.parametrize("name", list(reaching_all_kernels()))
def test_each_gpu_gets_the_kernels_that_it_can_run(name, rng):
    sample = SAMPLES[name]
    expected = set(sample.kernels.split())
    if H100.capability > compiler.CAPABILITY:
        expected = {"gf2_matmul_by_warps" if x == "gf2_matmul" else x for x in expected}
    if H100.capability < compiler.CAPABILITY:
        expected -= {"gf2_matmul_shallow"}
        if "gf2_matmul" in expected:
            expected -= {"gf2_matmul", "gf2_transpose"}
    program = compiler.program(sample.f, *jax.device_put(sample.draw(rng)))
    assert set(kernels_in(program)) == expected


@pytest.mark.compiler
@pytest.mark.any_gpu
def test_a_kernel_with_more_shared_memory_than_the_card_has_is_refused():
    from jaxalg._backend.cuda import for_each_block

    def launch(size):
        def fill(_, x, out, shared):
            shared[0] = x[0]
            out[0] = shared[0]

        one, shared = (jax.ShapeDtypeStruct((x,), np.uint32) for x in (1, size // 4))
        return compiler.program(lambda x: for_each_block(1, fill, [x], [one], 1, [shared]), one)

    limit = H100._replace(capability=compiler.CAPABILITY).shared_bytes
    assert "fill" in kernels_in(launch(limit - 2**12))
    with pytest.raises(ValueError, match="exceeds available shared memory"):
        launch(limit + 2**12)


@pytest.mark.compiler
def test_the_portable_version_is_traced_late_with_the_settings_of_the_call():
    settings = []

    def portable(x):
        settings.append(jax.config.jax_numpy_rank_promotion)
        return x + x[0]

    def f(x):
        return choose(portable, lambda _, x: 0 * x, x)

    x = jax.device_put(np.arange(12.0).reshape(3, 2, 2), jax.devices("cpu")[0])
    with assumed_target(H100), jax.numpy_rank_promotion("allow"):
        traced = jax.jit(jax.vmap(f, 1)).trace(x)
        assert not settings
        assert jax.jit(jax.grad(lambda x: f(x).sum()))(x)[:, 0, 0].tolist() == [4, 1, 1]
    np.testing.assert_array_equal(traced.lower().compile()(x), (x + x[:1]).swapaxes(0, 1))
    assert set(settings) == {"allow"}


@pytest.mark.compiler
def test_lowering_asks_ptxas_for_its_version_once(rng):
    from jax.experimental.mosaic.gpu.fragmented_array import mgpu_lib

    with compiler.lowered(gf2.rank, gf2.pack(rng.integers(0, 2, (41, 43)))):
        asked = mgpu_lib._mosaic_gpu_ext._get_ptxas_isa_version.cache_info()
    assert asked.hits and asked.misses == 1


def test_importing_sets_nothing_starts_nothing_and_loads_little():
    script = """
import sys, jax
settings = dict(jax.config.values)
import jaxalg
assert not any(name.startswith("jaxalg.") for name in sys.modules)
assert jaxalg.gf2.rank and "jaxalg.stark" not in sys.modules and not hasattr(jaxalg, "gf3")
from jaxalg import *
assert settings.items() <= jax.config.values.items()
slow = {"jax.experimental.pallas", "jax.experimental.mosaic", "chex", "scipy.sparse", "matplotlib"}
assert not slow & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # which raises once a backend has started
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (0.0, -0.0),
        (1.0, np.nextafter(1.0, 2)),
        (np.int32(1), np.uint32(1)),
        (np.float32(0), np.uint32(0)),
        (np.zeros(2), np.zeros((1, 2))),
        ((1, 2), [1, 2]),
        (1j, complex(-0.0, 1)),
    ],
)
def test_comparison_sees_every_difference(a, b):
    a, b = jax.tree.map(np.asarray, (a, b))
    testing._assert_same_bits((a, np.float32("nan")), (a, np.float32("nan")))
    with pytest.raises(AssertionError):
        testing._assert_same_bits(a, b)


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="needs a machine with no GPU")
def test_comparing_backends_skips_without_a_gpu():
    with pytest.raises(unittest.SkipTest, match="needs a GPU"):
        testing.assert_backends_identical(jnp.negative, 1)


@pytest.mark.gpu
def test_comparing_backends_can_fail():
    def f(x):
        return jax.lax.platform_dependent(x, cpu=lambda x: x, default=lambda x: -x)

    with pytest.raises(AssertionError):
        testing.assert_backends_identical(f, 0.0)


def test_merged_batches_give_every_array_all_rows():
    """A GPU would read past the end of a short one, where a CPU repeats its last row."""
    lengths = []

    @merge_batches
    def add(_, x, y):
        lengths.append((len(x), len(y)))
        return x + y

    sums = jax.vmap(add, (None, 0, None))(None, jnp.arange(3)[:, None], jnp.array([5]))
    assert sums.tolist() == [[5], [6], [7]]
    assert lengths[-1] == (3, 3)


def test_the_cache_of_the_tests_is_bounded(tmp_path):
    for name, used in ("a-cache", 3), ("b-cache", 1), ("c-cache", 2), ("other", 0):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (used, 0))
    cache.trim(tmp_path, most_bytes=25)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["a-cache", "c-cache", "other"]


@pytest.mark.gpu
def test_kernels_that_work_in_place_keep_their_input_in_a_loop(rng):
    """Each turn reads a slice and writes one. At such sizes XLA would hand those to the kernel."""
    a, columns = matrix(rng, 3, 256, 256), stark.Goldilocks(words64(rng, 3, 4, 2**12))

    def one_turn(x):
        return gf2.addmul(x[0], x[0], x[0]), stark.ntt(x[1]), stark.commit(x[1])

    testing.assert_backends_identical(lambda *x: jax.lax.map(one_turn, x), a, columns)


def on_slices(x):
    """Kernels on slices of 256 bytes that start anywhere: as input, in place, and as result."""
    from jaxalg._backend.cuda import CUDA

    def add(i, row, total):
        total[i] += row[i]

    def double(i, row, out):
        out[i] = 2 * row[i]

    def doubled(row):
        return CUDA.for_each(64, double, [row], [jax.ShapeDtypeStruct((64,), x.dtype)])[0]

    return (
        CUDA.for_each(64, add, [x[3:67]], [x[:64] + 1])[0],
        jax.lax.map(lambda row: CUDA.for_each(64, add, [x[:64] + 1], [row])[0], x.reshape(4, 64)),
        jax.lax.dynamic_update_slice(x, doubled(x[:64] + 1), (5,)),
    )


@pytest.mark.compiler
def test_no_kernel_is_pointed_at_a_slice():
    program = compiler.program(on_slices, np.arange(256, dtype=np.int32))
    fusions = re.findall(r"^%dynamic.slice.fusion.*?^}", program, re.MULTILINE | re.DOTALL)
    assert program.count("mosaic_gpu") >= 3 and not any("mosaic_gpu" in x for x in fusions)


@pytest.mark.gpu
def test_kernels_take_slices():
    x = np.arange(256, dtype=np.int32)
    first = x[:64] + 1
    expected = x[3:67] + first, x.reshape(4, 64) + first[None], np.r_[x[:5], 2 * first, x[69:]]
    jax.tree.map(np.testing.assert_array_equal, jax.jit(on_slices)(x), expected)


@pytest.mark.gpu
def test_kernels_compile_ahead_of_their_program(rng):
    from jaxalg._backend.cuda import ahead

    before = set(ahead._stubs)
    jax.jit(gf2.matmul).lower(matrix(rng, 301, 333), matrix(rng, 333, 777))
    stubs = [ahead._stubs[key] for key in set(ahead._stubs) - before]
    assert len(stubs) == 2 and all(x.done() and not x.exception() for x in stubs)
