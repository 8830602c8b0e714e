"""Machines that CI does not have, as mocks."""

import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import scipy.sparse as sp

import jaxalg
from jaxalg import lattice, sparse
from jaxalg._backend import SERIAL, choice, choose, devices
from jaxalg._backend.devices import H100, Target, assumed_target


class Device(SimpleNamespace):
    __hash__ = object.__hash__


RADEON = Device(platform="gpu", device_kind="AMD Instinct MI300X")
T4 = Device(platform="gpu", device_kind="Tesla T4")
TPU = Device(platform="tpu", device_kind="TPU v5")


@pytest.mark.parametrize(
    ("device", "found", "cause"),
    [
        (RADEON, None, "an NVIDIA GPU, .* MI300X"),
        (TPU, None, "an NVIDIA GPU"),
        (T4, Target((7, 5), 40), r"capability 8\.0|JAX 0\.11\.2"),
    ],
)
def test_an_accelerator_without_kernels_warns_once(device, found, cause, monkeypatch):
    monkeypatch.setattr(choice, "default_device", lambda: device)
    monkeypatch.setattr(choice, "local_gpus", lambda: [found] * bool(found))
    monkeypatch.setattr(devices, "local_gpus", choice.local_gpus)
    monkeypatch.setattr(jax, "device_put", lambda _: SimpleNamespace(devices=lambda: {device}))
    choice._warn_once.cache_clear()
    with jaxalg.implementation("xla"):
        assert choose(lambda: 1, None) == 1
    with pytest.warns(UserWarning, match=f"({cause}).*JAX_PLATFORMS=cpu") as caught:
        assert choose(lambda: 1, None) == choose(lambda: 1, None) == 1
        assert choice.place_for_warps() == (SERIAL, jax.devices("cpu")[0])
    assert len(caught) == 1


@pytest.mark.skipif(not choice.KERNELS_SUPPORTED, reason="needs JAX 0.11.2 or later")
def test_unlike_gpus_get_no_kernel_that_suits_only_one(monkeypatch):
    monkeypatch.setattr(choice, "local_gpus", lambda: [H100, Target((8, 6), 84)])
    monkeypatch.setattr(choice, "default_device", lambda: Device(platform="gpu"))
    choice._warn_once.cache_clear()
    with pytest.warns(UserWarning, match="one compute capability.*CUDA_VISIBLE_DEVICES"):
        assert choose(lambda: 1, None) == 1
    with jaxalg.implementation("pallas"), pytest.raises(ValueError, match="one compute capability"):
        choose(lambda: 1, None)


@pytest.mark.skipif(not choice.KERNELS_SUPPORTED, reason="needs JAX 0.11.2 or later")
@pytest.mark.parametrize(
    ("capability", "threads"),
    [((8, 0), 2048), ((8, 6), 1536), ((8, 9), 1536), ((9, 0), 2048), ((12, 0), 1536)],
)
def test_threads_that_a_card_holds(capability, threads):
    from jaxalg._backend.cuda import CUDA

    with assumed_target(Target(capability, 10)):
        assert CUDA.resident == 10 * threads


def test_lattice_refuses_a_device_without_float64(monkeypatch):
    prepared = lattice.prepare([[2]])
    monkeypatch.setattr(devices, "default_device", lambda: TPU)
    for call in lambda: lattice.prepare([[2]]), lambda: lattice.babai(prepared, [1]):
        with pytest.raises(ValueError, match="IEEE float64, which a TPU v5 lacks"):
            call()


@pytest.mark.exhaustive
def test_host_steps_need_no_cpu_backend():
    """A CPU under another name stands in for the accelerator."""
    script = """
import jax, numpy as np, scipy.sparse
from jax._src.xla_bridge import make_cpu_client
from jax.extend.backend import register_backend_factory
register_backend_factory("accelerator", make_cpu_client)
jax.config.update("jax_platforms", "accelerator")
from jaxalg import ext, sparse
assert sparse.analyze(scipy.sparse.csr_array(np.tri(4))).factor_nnz == 10
assert ext.resolve(ext.sphere(), 3, 1).dimension(3, 1) == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("pymetis", [None, SimpleNamespace(__spec__="before 2025.2")])
def test_analysis_without_pymetis(pymetis, monkeypatch):
    path = sp.diags_array([4.0, -1, -1], offsets=[0, 1, -1], shape=(30, 30))
    grid = sp.kronsum(path, path).tocsr()
    monkeypatch.setitem(sys.modules, "pymetis", pymetis)
    analysis = sparse.analyze(grid)
    assert np.array_equal(np.sort(analysis.perm), np.arange(900))
    assert analysis.factor_nnz < sparse.analyze(grid, range(900)).factor_nnz / 2
