"""Malformed text ends in a result or a clear error, and an absurd size in an error."""

import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxalg
from jaxalg import combinatorics, ext, gf2, lattice, sparse, stark, steenrod

HUGE = 10**9
STRAYS = ["", " ", "\n", "\r\n", "\t", "\0", "-", ".", "²", "٣", "\u00a0", "0", "1", "9" * 5000]


@st.composite
def mangled(draw, texts, pieces):
    """One of the texts after a few cuts, each of which is filled with a piece."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        filling = draw(st.sampled_from([*pieces, *STRAYS]) | st.characters(codec="utf-8"))
        text = text[:start] + filling + text[start + draw(st.integers(0, 3)) :]
    return text


def outcome(read, *args):
    """The result, or None after a ValueError that we raised, rather than Python or a library."""
    try:
        return read(*args)
    except ValueError as error:
        cause = error
        while cause.__context__:
            cause = cause.__context__
        *_, last = pytest.ExceptionInfo.from_exception(cause).traceback
        assert last.path.is_relative_to(Path(jaxalg.__file__).parent)
        assert str(last.statement).strip().startswith("raise")
    return None


FACTORS = ["Sq", "P", "Q", "b", "^", "_", "(", ")", "{", "}", ",", "*", "+"]


@pytest.mark.exhaustive
@settings(max_examples=300)
@given(mangled(["Sq2 Sq1 + Sq^1 * Sq^{2}", "Sq(1, 1) + b Q_1", "3 P^1_1"], FACTORS))
def test_steenrod_expressions(text):
    if (element := outcome(steenrod.parse, text)) is not None:
        assert steenrod.parse(repr(element), element.degree) == element


@settings(max_examples=300)
@given(mangled(["Sq1 x = y\nSq2 y = z", "Sq2 y = z + 0\nb x = y"], [*FACTORS, *"=xyz"]))
def test_module_actions(text):
    if (module := outcome(ext.cell_module, {"x": 0, "y": 1, "z": 3}, text)) is not None:
        assert [module.dimension(t) for t in range(5)] == [1, 1, 0, 1, 0]


@settings(max_examples=300)
@given(mangled(["Sq1 x + y\nSq2 y", "Sq(0, 1) x + Sq2 y"], [*FACTORS, *"=xy"]))
def test_module_relations(text):
    if (module := outcome(ext.presented_module, {"x": 0, "y": 1}, text)) is not None:
        assert module.dimension(0) <= 1


@settings(max_examples=500)
@given(mangled(["[[1 -2]\n[30 4]\n]", "a,b\n1.5,2e3\n3,4"], [*"[],;#e+", "e999", "nan"]))
def test_basis_files(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "basis.txt"
    path.write_bytes(text.encode())
    if (basis := outcome(lattice.read_basis, path)) is not None:
        lattice.write_basis(path, basis)
        np.testing.assert_array_equal(lattice.read_basis(path), basis, strict=True)


def test_a_stray_error_would_be_seen():
    with pytest.raises(AssertionError):
        outcome(int, "x")


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: gf2.eye(HUGE), "2**28"),
        (lambda: gf2.zeros((0, HUGE)), "2**28"),
        (lambda: gf2.random(jax.random.key(0), (HUGE, HUGE)), "2**28"),
        (lambda: gf2.pack(sp.coo_array((HUGE, HUGE), dtype=int)), "2**28"),
        (lambda: gf2.null_space(gf2.pack(np.zeros((0, HUGE), bool))), "2**28"),
        (lambda: steenrod.basis(HUGE), "511"),
        (lambda: steenrod.Sq(HUGE), "511"),
        (lambda: steenrod.parse(f"Sq{HUGE - 1}"), "511"),
        (lambda: steenrod.A(HUGE), "9"),
        (lambda: steenrod.Subalgebra([HUGE], truncated=False), "511"),
        (lambda: steenrod.Subalgebra(range(HUGE)), "at most"),
        (lambda: ext.resolve(ext.sphere(), HUGE), "509"),
        (lambda: ext.resolve(ext.sphere(), 3, HUGE), "1000"),
        (lambda: ext.cell_module({"x": HUGE}), "1000000"),
        (lambda: stark.domain(2**40), "2**32"),
        (lambda: stark.split(stark.Goldilocks([1]), HUGE), "16777216"),
        (lambda: stark.Transcript().draw(HUGE), "2**24"),
        (lambda: combinatorics.Combinations(HUGE, 2), "16777216"),
        (lambda: combinatorics.Product(range(HUGE), 2), "2**24"),
        (lambda: combinatorics.SparseVectors(9, 2, range(HUGE)), "2**24"),
        (lambda: lattice.prepare(np.broadcast_to(1.0, (HUGE, HUGE))), "4096"),
        (lambda: lattice.prepare(gram=np.broadcast_to(1.0, (HUGE, HUGE))), "4096"),
        (lambda: sparse.analyze(sp.coo_array((HUGE, HUGE))), "2**28"),
        (lambda: sparse.ldl(sparse.analyze(([0, 1], [0])), [1.0], refine=HUGE), "1000"),
    ],
)
def test_an_absurd_size_is_refused_with_its_limit(call, limit):
    with pytest.raises(ValueError) as caught:
        call()
    assert limit in str(caught.value).replace(str(HUGE), "")


def test_the_largest_transform_traces():
    def extended(x):
        return stark.lde(stark.Goldilocks(x), 2**31)

    assert jax.eval_shape(extended, np.ones(2, int)).shape == (2**32,)


def test_a_chart_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"jaxalg\[charts\]"):
        ext.resolve(ext.sphere(), 0, 0).chart()
