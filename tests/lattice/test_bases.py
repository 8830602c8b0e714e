import contextlib
import importlib
import sys
from decimal import Decimal
from fractions import Fraction

import flint
import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies

from jaxalg.lattice import (
    babai,
    chi_square_threshold,
    from_complex,
    lll,
    prepare,
    profile,
    qary_basis,
    read_basis,
    write_basis,
)
from tests.tiers import exhaustive

ROWS = [[1, -20, 3], [0, 5, 600]]


def assert_is_reduced(basis):
    r = np.linalg.qr(np.array(basis, float).T, mode="r")
    lengths = r.diagonal() ** 2
    assert np.abs(np.triu(r / r.diagonal()[:, None], 1)).max() <= 0.52
    assert (0.98 * lengths[:-1] <= lengths[1:] + r.diagonal(1) ** 2).all()


@pytest.mark.parametrize("q", [3329, 2**200 + 235])
def test_lll_on_integers(q, rng):
    basis = qary_basis(rng.integers(2, 2**62, (5, 5)).astype(object) ** 4, q)
    reduced, transform = lll(basis)
    assert (transform.astype(object) @ basis == reduced).all()
    assert abs(flint.fmpz_mat(transform.tolist()).det()) == 1
    assert reduced.dtype == (np.int64 if q == 3329 else object)
    assert_is_reduced(reduced)


@pytest.mark.parametrize("scale", [exhaustive(1e-200), 1, exhaustive(1e200)])
def test_lll_on_reals(scale, rng):
    basis = np.tril(rng.integers(-50, 50, (4, 4))) @ rng.normal(size=(4, 6))
    reduced, transform = lll(basis * scale)
    np.testing.assert_allclose(reduced / scale, transform @ basis, atol=1e-9)
    assert_is_reduced(reduced / scale)
    assert_is_reduced(lll(gram=basis @ basis.T).transform @ basis)


def test_lll_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    with pytest.raises(ImportError, match=r"jaxalg\[lll\]"):
        lll([[2], [3]])


def fpylll():
    if sys.platform == "win32":
        pytest.skip("fpylll has no wheel for Windows")
    return importlib.import_module("fpylll")


@pytest.mark.parametrize("scale", [1, 0.25])
def test_lll_on_dependent_generators(scale, rng):
    basis = rng.integers(-999, 999, (4, 5))
    generators = np.r_[2 * basis, np.zeros((1, 5), int), 3 * basis[::-1]] * scale
    reduced, transform = lll(generators)
    assert np.array_equal(transform @ generators, reduced)
    found = flint.fmpz_mat((reduced / scale).astype(int).tolist())
    assert found.hnf() == flint.fmpz_mat(basis.tolist()).hnf()
    assert_is_reduced(reduced)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("rank", "n", "d"), [(1, 2, 1), (2, 3, 2), (2, 3, 3), (3, 7, 3), (3, 4, 6)]
)
def test_lll_on_generators_that_are_dependent_but_for_rounding(rank, n, d, dtype, rng):
    for scale in 1e-20, 1, 1e20:
        basis = scale * np.linalg.qr(rng.normal(size=(d, rank)))[0].T * rng.uniform(1, 2, (rank, 1))
        combinations = rng.integers(-3, 4, (n, rank))
        combinations[-rank:] = np.tri(rank)
        generators = (combinations @ basis).astype(dtype)
        reduced, transform = lll(generators)
        assert abs(flint.fmpz_mat((transform @ combinations).tolist()).det()) == 1
        np.testing.assert_allclose(reduced, transform @ combinations @ basis, atol=1e-3 * scale)
        assert_is_reduced(reduced / scale)


@pytest.mark.exhaustive
def test_lll_keeps_short_vectors_that_are_no_noise():
    assert np.abs(lll([[1e15 + 1, 1e15], [1e15, 1e15 - 1]]).basis).sum() == 2
    assert len(lll([[1e-30, 2e-30], [0.1, 0.3]]).basis) == 2
    powers = np.c_[np.eye(3), 1e15 * (1 + 2**0.5) ** np.arange(3)]  # for a minimal polynomial
    assert np.abs(lll(powers).transform[0]).tolist() == [1, 2, 1]


def test_a_traced_lll_gives_no_noise_either():
    rows = np.array([[0.1, 0.2, 0.7], [0.3, 0.1, 0.1], [0.4, 0.3, 0.8]])
    assert not jax.jit(lll)(rows).basis.any()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[Fraction(1, 3)], [Fraction(1, 2)]], Fraction(1, 6)),
        ([[Decimal("0.1")], [Decimal("0.25")], [3]], Fraction(1, 20)),
        (flint.fmpq_mat([[flint.fmpq(2, 7)], [flint.fmpq(3, 7)]]), Fraction(1, 7)),
        (np.array([[2**80 + 1], [Fraction(2**80)]]), 1),
    ],
)
def test_lll_is_exact_on_fractions(rows, expected):
    ((found,),) = lll(rows).basis
    assert abs(found) == expected and isinstance(found, Fraction)


def test_no_exact_entry_is_rounded_for_the_sake_of_a_float(tmp_path):
    for exact in 2**60 + 1, Fraction(1, 3):
        with pytest.raises(TypeError, match=r"mixes 0\.5"):
            lll([[exact], [0.5]])
    (path := tmp_path / "basis").write_text(f"[[0.5 0]\n[0 {2**60 + 1}]]")
    with pytest.raises(ValueError, match="line 2: float64 cannot hold"):
        read_basis(path)


def fpylll_matrix(rows):
    return fpylll().IntegerMatrix.from_matrix(rows)


@pytest.mark.parametrize("make", [fpylll_matrix, flint.fmpz_mat, jnp.array, np.float32])
@pytest.mark.exhaustive
def test_matrices_of_other_libraries(make, tmp_path):
    np.testing.assert_array_equal(profile(prepare(make(ROWS))), profile(ROWS))
    np.testing.assert_array_equal(lll(make(ROWS)).basis, lll(ROWS).basis)
    write_basis(tmp_path / "basis", make(ROWS))
    assert read_basis(tmp_path / "basis").tolist() == ROWS


@pytest.mark.parametrize("q", [97, 2**51 + 21])
def test_the_profile_of_a_q_ary_basis(q, rng):
    lengths = profile(qary_basis(rng.integers(0, q, (3, 4)), q, 5))
    np.testing.assert_allclose(lengths, [q] * 4 + [5] * 3, 1e-14)


@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
def test_a_complex_system_as_a_real_one(convert, rng):
    channel, sent = (rng.integers(-9, 9, (*x, 2)) @ [1, 1j] for x in ((5, 3, 2), (5, 2)))
    basis, target = from_complex(convert(channel), np.einsum("brt,bt->br", channel, sent))
    assert np.array_equal(np.einsum("bi,bij->bj", np.c_[sent.real, sent.imag], basis), target)


@pytest.mark.exhaustive
def test_an_lwe_target_lies_its_error_and_secret_from_the_lattice(rng):
    a, secret, error = rng.integers(0, 3329, (4, 12)), [1, -1, 0, 1], rng.integers(-2, 3, 12)
    target = np.pad((secret @ a + error) % 3329, (0, 4))
    nearest = babai(prepare(lll(qary_basis(a, 3329, 2)).basis), target)
    assert nearest.residual.tolist() == [*error, 2, -2, 0, 2]


def test_the_threshold_in_two_dimensions():
    assert chi_square_threshold(2, 3, 0.9) == pytest.approx(-2 * 9 * np.log(0.1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lll([[0, 0], [0, 0]]), "all rows of basis are zero"),
        (lambda: lll([[1.0], [2**0.5]]), "rounding decides their lattice"),
        (lambda: lll([[1.0, 0.5], [2**0.5, 0.5], [3**0.5, 0.5]]), "rounding decides"),
        exhaustive(lambda: lll([[0.1, 0.3], [0.2, 0.6 + 1e-13]]), "rounding decides"),
        (lambda: write_basis("unwritten", [[Fraction(1, 3)]]), "no fractions"),
        (lambda: profile([[2**50, 3, 1], [5, 2**50, 1], [2**50 + 5, 2**50 + 3, 2]]), "row 2 lies"),
        (lambda: from_complex(np.ones((3, 2)), np.ones(2)), "received"),
        (lambda: lll([[1.0, np.nan]]), "NaN"),
        (lambda: lll([1, 2]), r"shape \(n, d\)"),
        (lambda: lll(ROWS, delta=1), "delta"),
        (lambda: qary_basis([1, 2], 7), r"shape \(n, m\)"),
        (lambda: qary_basis([[1]], 0), "q must be at least 1"),
        (lambda: chi_square_threshold(3, 1, 1), "probability"),
        (lambda: chi_square_threshold(3, -1), "sigma"),
        (lambda: write_basis("unwritten", [1, 2]), "a matrix"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, encoding="utf-8"):
        path = tmp_path_factory.getbasetemp() / "basis.txt"
        path.write_bytes(text.encode(encoding))
        return read_basis(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "[[1 -20 3]\n[0 5 600]\n]\n",
        "[ 1 -20   3 ]\n[ 0   5 600 ]",
        "\ufeff[[+1\t-20 3]\r\n\r\n [0 5\r\n 600]]\r\n",
        "[[1, -20, 3], [0, 5, 600]]",
        "3\n2\n30\n[[1 -20 3][0 5 600]]",
        "Reduced basis of dimension 3\n\n[[1 -20 3] # the first\n[0 5 600]]",
        "1 -20 3\r0 5 600\r",
        "x1,x2,x3\n1,-20,3,\n0,5,600,\n,,\n",
        "1; -20; 3\n0; 5; 600\n",
        "# saved by numpy\n1.0e+00 -2.0E1 3.\n0.0 5.0 .6e3\n",
    ],
)
def test_files_as_people_save_them(text, read):
    assert read(text).tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("[[1 2]\n[3 4]", "cut short"),
        ("[[1 2]\n[3 4", "cut short"),
        ("[[1 2]\n[3]]", "line 2 has a row of 1 entries, but line 1 has one of 2"),
        ("[[1 2]\n[3 4]]\n[5 6]", "line 3: from '\\[' on, this is not one matrix"),
        ("2\n2\n101\n0.005\n[5 6]\n[[1 2]\n[3 4]\n]\n", "two arrays.*Darmstadt LWE challenge"),
        ("[1 2]\n3 4", "line 2: from '3' on"),
        ("1 2\n[3 4]", "line 1: from '1' on"),
        ("[[[1]]]", "not one matrix"),
        ("[[]]", "a row is empty"),
        ("O 1 2\n3 4 5", "line 1: 'O' is not a number"),
        ("nan nan\n3 4", "'nan' is not a number"),
        ("[[1 ... 2]]", "'...' is not a number"),
        ("[1,5 2,5]", "mixes separators"),
        ("[1, 2; 3, 4]", "mixes separators"),
        ("1,,2\n3,,4", "leaves out an entry"),
        ("#DIV/0!,2\n3,4", "'#DIV/0!' is not a number"),
        ("[1e999]", "finite"),
        pytest.param("1" * 100_001, "digits", id="long"),
    ],
)
def test_bad_files(text, message, read):
    with pytest.raises(ValueError, match=f"basis.txt: .*{message}"):
        read(text)


def test_another_encoding_is_named(read):
    with pytest.raises(ValueError, match="not UTF-8"):
        read("[[1]]", "utf-16")


@hypothesis.settings(max_examples=300)
@hypothesis.given(strategies.text("[[]]  \n\n112-.,e#x", max_size=20))
def test_any_text_gives_a_matrix_or_a_message(read, text):
    with contextlib.suppress(ValueError):
        assert read(text).ndim == 2


@pytest.mark.parametrize("rows", [[[-(10**5000), 1], [2**63, 0]], [[0.1, -1e300], [2.0, 5e-324]]])
def test_a_written_file_reads_back_exactly(rows, tmp_path):
    write_basis(tmp_path / "basis", rows)
    assert read_basis(tmp_path / "basis").tolist() == rows


def test_fpylll_reads_a_written_file(tmp_path):
    write_basis(tmp_path / "basis", ROWS)
    assert list(map(list, fpylll().IntegerMatrix.from_file(str(tmp_path / "basis")))) == ROWS


def test_reference_files(reference):
    for name, known in reference("lattice/files/expected.json").items():
        rows = read_basis(reference("lattice/files") / name).astype(object)
        assert rows.shape == (known["bracket_rows"], *known["row_lengths"])
        assert abs(rows).max().bit_length() == known["max_bits"]
        assert rows.sum() % (2**61 - 1) == known["sum_mod_2_61m1"]
