"""Loops of calls outside `jit`: they share programs, give the same bits, and never run out."""

import contextlib
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxalg import gf2, stark, steenrod
from jaxalg._backend import eager, programs
from jaxalg.stark import Ext3, Goldilocks, P
from jaxalg.steenrod import Sq
from jaxalg.testing import _assert_same_bits
from tests import oracles
from tests.samples import bits, element, matrix


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    with jax.default_device(device := jax.devices(request.param)[0]):
        yield device


@contextlib.contextmanager
def new_programs():
    """Counted as they are lowered, which no persistent cache spares."""
    names = []

    def listen(event, *_, **details):
        names.extend([details.get("fun_name")] * (event == programs.LOWERED))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def everything(a, b, x):
    square = a[:, : len(a)][: a.columns]
    return (
        (
            gf2.rank(a),
            gf2.rref(a, transform=True),
            gf2.inv(square + gf2.pack(np.eye(len(square), dtype=int))),
        ),
        (gf2.null_space(a), gf2.row_space(a), gf2.solve(a, b), gf2.solve(a, x)),
        (a.T @ b, a @ (x @ a), gf2.unpack(a + (a & a[:1])), a == 0),
    )


def arguments(rng, m, n):
    a = gf2.pack(bits(rng, m, min(m, n) * 3 // 4) @ bits(rng, min(m, n) * 3 // 4, n))
    b = np.hstack([np.asarray(a)[:, :2], bits(rng, m, 1)])
    return a, gf2.pack(b), b[:, 0]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("shape", "device"),
    [((33, 20), "cpu"), ((70, 300), "cpu"), pytest.param((33, 20), "gpu", marks=pytest.mark.gpu)],
    indirect=["device"],
)
def test_padded_matrices_give_the_bits_of_jit(shape, rng, device):
    args = arguments(rng, *shape)
    _assert_same_bits(everything(*args), jax.jit(everything)(*args))


def test_empty_matrices_are_padded_too(device):
    assert gf2.rank(gf2.pack(np.zeros((0, 5), int))) == 0
    assert gf2.null_space(gf2.pack(np.zeros((0, 5), int))).basis == np.eye(5, dtype=int)
    assert gf2.inv(gf2.pack(np.zeros((0, 0), int))).invertible


def test_ranks_of_many_shapes(rng, device):
    for m, n in rng.integers(1, 300, (20, 2)):
        entries = bits(rng, m, 40) @ bits(rng, 40, n) % 2
        assert gf2.rank(gf2.pack(entries)) == len(oracles.echelon_form(entries)[1])


@pytest.mark.parametrize(
    "turn",
    [
        lambda i, rng: [gf2.rank(a := matrix(rng, i, 2 * i)), gf2.null_space(a), a @ a.T == 0],
        lambda i, rng: repr(Sq(i) * Sq(i + 1) + Sq(2 * i + 1)) + str(Sq(i) == 0),
        lambda i, rng: Goldilocks([7, 8]) ** i,
        lambda i, rng: gf2.eye(99)[i : i + 2, i : i + 3],
        lambda i, rng: Goldilocks(np.arange(99))[i : i + 3],
    ],
    ids=["shapes", "degrees", "exponents", "columns", "slices"],
)
def test_later_turns_of_a_loop_compile_nothing(turn, rng):
    turn(65, rng)
    with new_programs() as names:
        for i in range(66, 86):
            turn(i, rng)
    assert not names


@pytest.mark.exhaustive
def test_a_frequent_shape_gets_its_own_program(rng):
    a = matrix(rng, 11, 13)
    expected = gf2.rank(a)
    with new_programs() as names:
        assert all(gf2.rank(a) == expected for _ in range(eager.MOST_SHARED_CALLS))
    assert "jit(count_pivots)" in names


def test_products_of_basis_elements_are_milnors(device):
    for left, right in (0, 0), (0, 5), (7, 0), (10, 8), (15, 17):
        for r in steenrod.basis(left):
            for s in steenrod.basis(right):
                assert (Sq(*r) * Sq(*s)).terms() == oracles.milnor_product([r], [s], left + right)
    q7, q6 = Sq(*[0] * 7, 1), Sq(*[0] * 6, 1)
    assert q7 * q7 == 0 and (q7 * q6).terms() == [(0, 0, 0, 0, 0, 0, 1, 1)]


@pytest.mark.parametrize("degrees", [(9, 8), (31, 32)])
@pytest.mark.exhaustive
def test_dense_products_give_the_bits_of_jit(degrees, rng, device):
    a, b = (element(rng, degree) for degree in degrees)
    _assert_same_bits(a * b, jax.jit(steenrod.multiply)(a, b))


def test_powers(device):
    for exponent in 0, 1, 65, P - 1, 2**70 + 5, -3:
        expected = [pow(0, abs(exponent), P), pow(7, exponent, P)]
        assert (Goldilocks([0, 7]) ** exponent).to_numpy().tolist() == expected
    assert (Ext3([0, 1, 0]) ** 7).to_numpy().tolist() == [0, 4, 0]


def test_results_stay_where_their_arguments_are(rng):
    home = jax.devices("cpu")[1]
    a, x = jax.device_put((matrix(rng, 5, 9), Sq(2)), home)
    for result in jax.tree.leaves((gf2.rref(a), a + a, a[1:], a.T, x * x, x == 0)):
        assert result.devices() == {home}


@pytest.mark.exhaustive
@pytest.mark.skipif(not programs.LIMIT.exists(), reason="only Linux limits memory maps")
def test_a_process_that_is_short_of_memory_maps_survives():
    """Blank maps stand in for earlier shapes. Each shape here would hold over 50 more."""
    script = """
import mmap, numpy as np
from jaxalg import gf2
from jaxalg._backend.programs import LIMIT, MAPS
def rank(n): return gf2.rank(gf2.pack(np.eye(n, 40, dtype=int)[None])).item()
rank(1)
room = int(LIMIT.read_bytes()) - MAPS.read_bytes().count(b"\\n")
held = [mmap.mmap(-1, 4096) for _ in range(room - 200)]
assert [rank(n) for n in range(2, 10)] == list(range(2, 10))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_entry_of_a_large_field_array_on_the_host_can_be_observed():
    table = jax.device_get(stark.Goldilocks(np.arange(2**17)))
    empty = stark.Challenger(stark.Plonky3())
    assert empty.observe(table[5]) == empty.observe(stark.Goldilocks(5))
