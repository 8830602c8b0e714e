"""Ext at odd primes: against theorems, against other programs' tables, and with its signs."""

import collections
import csv
import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import jaxalg
from benchmarks.ext import broken_theorems
from jaxalg import __main__, ext
from jaxalg.steenrod import A, Subalgebra
from tests.ext import checks
from tests.ext.checks import chart_of, differentials
from tests.tiers import exhaustive, not_on_gpu, smoke

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.xdist_group("odd")

V1 = {"x0": 0, "x1": 1, "x5": 5, "x6": 6}, ["b x0 = x1", "P1 x1 = x5", "b x5 = x6"]


def moore(prime=3):
    return ext.cell_module({"x0": 0, "x1": 1}, "b x0 = x1", prime=prime)


def classes(resolution, stem, filtration=99):
    return [x for x in checks.classes(resolution, stem, filtration) if x.s]


def fits(resolution, *factors):
    return resolution.is_computed(sum(x.stem for x in factors) + 1, sum(x.s for x in factors))


@pytest.fixture(scope="module")
def sphere():
    return ext.resolve(ext.sphere(prime=3), 64, 8)


@pytest.mark.parametrize(
    ("p", "stem"), [smoke(3, 90), (5, 150), exhaustive(7, 330), exhaustive(31, 1900)]
)
def test_the_sphere_keeps_the_theorems(p, stem, backend):
    top = min(stem // (2 * p - 2) + 2, 24)
    found = chart_of(ext.sphere(prime=p), stem, top)
    assert not broken_theorems(found, stem, top, p)
    assert "Euler" in str(broken_theorems(found | {(8 * p, 3): 9}, stem, top, p))


@pytest.mark.parametrize("p", [3, 5])
def test_the_differential_squares_to_zero(p):
    resolution = ext.resolve(ext.sphere(prime=p), 20 * p, 5)
    for x in (x for x in classes(resolution, 99) if x.s > 1):
        total = collections.defaultdict(int)
        for y, a in resolution.differential(x.stem, x.s, x.coefficients.index(1)).items():
            for z, b in resolution.differential(*y).items():
                total[z] += a * b
        assert total and not any(total.values())


def ungraded():
    """The two cells that meet would give the top one different numbers of Q's."""
    return ext.cell_module({"x": 0, "y": 3, "z": 4}, ["P1 x = z", "b y = z"], prime=3)


@pytest.mark.parametrize("module", [ungraded, lambda: ext.cell_module(*V1, prime=3).dual()])
@not_on_gpu
@pytest.mark.exhaustive
def test_nassaus_algorithm_gives_what_the_ordinary_one_does(module, backend):
    fast, plain = (ext.resolve(module(), 90, 9, max_profile=cap) for cap in (None, ()))
    assert fast.dimensions() == plain.dimensions() and differentials(fast) != differentials(plain)


def test_ext_over_an_exterior_algebra_is_polynomial():
    resolution = ext.resolve(ext.sphere(Subalgebra([], prime=5, qs=[0, 1, 2])), 60, 4)
    monomials = (
        x for s in range(5) for x in itertools.combinations_with_replacement([0, 8, 48], s)
    )
    assert resolution.dimensions() == collections.Counter(
        (sum(x), len(x)) for x in monomials if sum(x) <= 60
    )
    assert (resolution.lookup("a2") * resolution.lookup("a1 a0")).name == "a0 a1 a2"


def test_a_presentation_changes_rings():
    """A/(b, P1) has the Ext of A(1), and A/(Q0, Q1) that of a polynomial ring."""
    over_a1 = chart_of(ext.sphere(A(1, prime=3)), 30, 8)
    assert chart_of(ext.presented_module({"x": 0}, ["b x", "P1 x"], prime=3), 30, 8) == over_a1
    ell = ext.presented_module({"x": 0}, ["b x", "P1 b x = b P1 x"], prime=3)
    assert chart_of(ell, 12, 3) == {(4 * k, s): 1 for s in range(4) for k in range(s + 1)}


@pytest.mark.parametrize(
    "module",
    [
        lambda: moore().tensor(moore()).tensor(moore().shift(1)),
        lambda: ext.cell_module(*V1, prime=3).tensor(ext.cell_module(*V1, prime=3).dual()),
        lambda: ext.cell_module(*V1, prime=3).tensor(moore()).dual(),
        lambda: ext.complex_projective_space(-11, 9, prime=3),
        lambda: ext.complex_projective_space(-7, 22, prime=5).dual().truncated(-40, 2),
        lambda: ext.sphere(Subalgebra([1], prime=3, qs=[1, 2])).shift(3),
        lambda: ext.presented_module({"x": 0, "y": 4}, "P1 x = 2 y", algebra=A(1, prime=3)),
    ],
)
def test_constructions_keep_the_relations_and_every_action(module, tmp_path):
    """A file has only the generators' actions, from which the rest are derived and checked."""
    ext.save_module(module := module(), tmp_path / "m.json")
    read, degrees = ext.load_module(tmp_path / "m.json"), range(module.bottom, module.top + 1)
    assert read.algebra == module.algebra
    for low, high in itertools.combinations(degrees, 2):
        assert np.array_equal(*(x._action(high - low, low) for x in (read, module)))


@pytest.mark.parametrize(
    ("cells", "actions", "algebra", "relation"),
    [
        ({"x": 0, "y": 1, "z": 2}, "b x = y\nb y = z", A(prime=3), "Q_0 Q_0 = 0"),
        ({"x": 0, "y": 1, "z": 2}, "Sq1 x = y\nSq1 y = z", A(0), r"Sq\(1\) Sq\(1\) = 0"),
        ({"w": 0, "x": 4, "y": 8, "z": 12}, "P1 w = x\nP1 x = y\nP1 y = -z", A(prime=3), r"P\(2\)"),
    ],
)
def test_a_broken_relation_is_named(cells, actions, algebra, relation):
    with pytest.raises(ValueError, match=f"break the relation.*{relation}"):
        ext.cell_module(cells, actions, algebra=algebra)


def test_relations_are_checked_with_their_signs():
    """2 P1 b P1 = b P1 P1 + P1 P1 b."""
    cells = {"x": 0, "y": 4, "y'": 5, "z": 8, "top": 9}
    actions = ["P1 x = y", "b y = y'", "P1 y' = top", "P1 y = z"]
    assert ext.cell_module(cells, [*actions, "b z = 2 top"], prime=3).dimension(9) == 1
    with pytest.raises(ValueError, match="takes x to top"):
        ext.cell_module(cells, [*actions, "b z = top"], prime=3)


def test_products_are_graded_commutative_and_associative(sphere, backend):
    low, odd_pairs = classes(sphere, 40, 4), 0
    maps = {x: ext.chain_map(x) for x in low}
    ext.lift(maps.values(), 64, 8)
    for a, b in (x for x in itertools.combinations(low, 2) if fits(sphere, *x)):
        assert maps[b](a) == a * b == (-1) ** (a.stem * b.stem) * maps[a](b)
        odd_pairs += bool(a * b) and a.stem * b.stem % 2
        for c in (c for c in low if fits(sphere, a, b, c)):
            assert maps[c](maps[b](a)) == a * maps[c](b)
    assert odd_pairs > 1


def test_products_that_are_read_off_agree_with_lifted_ones(sphere):
    for a, matrices in sphere.product_table().items():
        for at, matrix in matrices.items() if a.stem < 12 else ():
            assert [(a * x).coefficients for x in sphere.basis(*at)] == list(map(tuple, matrix))
    assert np.array_equal(sphere.h_products(0, 10, 2), sphere.product_matrix(sphere.h(0), 10, 2))


def test_toda_brackets(sphere, backend):
    a0, h0, h1, b0, b1 = map(sphere.lookup, ["a0", "h0", "h1", "b0", "b1"])
    assert ext.massey(h0, h0, h0).value in (b0, -b0) and ext.massey(h1, h1, h1).value in (b1, -b1)
    assert ext.massey(h0, h0, a0).value and not ext.massey(h0, h0, a0).indeterminacy


@pytest.mark.exhaustive
def test_brackets_keep_mays_signs(sphere):
    low, bracket, counts = classes(sphere, 11, 2), ext.massey, collections.Counter()
    for a, b, c in (
        x for x in itertools.product(low, repeat=3) if not (x[0] * x[1] or x[1] * x[2])
    ):
        own, stems = bracket(a, b, c), a.stem + b.stem + c.stem
        assert (-1) ** (a.stem * b.stem + (a.stem + b.stem) * c.stem + 1) * bracket(
            c, b, a
        ).value in own
        for d in (d for d in low if 0 not in own and own.value * d):
            assert own.value * d in bracket(a, b, c * d)
            counts["inside"] += 0 not in bracket(a, b, c * d)
            if not c * d:
                assert a * bracket(b, c, d).value == (-1) ** (stems + 1) * own.value * d
                counts["juggled"] += 1
    assert min(counts["inside"], counts["juggled"]) > 3


def test_the_sphere_acts_on_a_module(sphere):
    own = ext.resolve(moore().shift(1), 30, 6)
    (bottom,), (h0, a0, b0) = own.basis(1, 0), map(sphere.lookup, ["h0", "a0", "b0"])
    assert bottom * h0 == -(h0 * bottom) != 0
    for x in classes(own, 16, 3):
        assert (h0 * b0) * x == h0 * (b0 * x) and not a0 * (a0 * x)
        assert (h0 * x).coefficients == tuple(x.coefficients @ own.h_products(0, x.stem, x.s) % 3)
    assert ext.massey(h0, a0, bottom).value == ext.massey(bottom, a0, h0).value != 0


def test_names(sphere):
    assert list(sphere.names()) == ["a0", "h0", "h1", "h2", "b0", "b1"]
    assert [(2 * sphere.lookup(x)).name for x in ("1", "b_0h_0", "b0²")] == [
        "2",
        "2 h0 b0",
        "2 b0^2",
    ]
    for x in (c * x for x in classes(sphere, 50) for c in (1, 2) if x.name):
        assert sphere.lookup(x.name) == x == sphere.lookup(f"-{x.name} - {x.name}")
    plain = ext.resolve(sphere.module, 34, 2, max_profile=())
    assert ext.restriction(sphere, plain)(sphere.lookup("b1")) == plain.lookup("b1")


@pytest.mark.parametrize(("name", "cells"), [("a0", V1[1][:1]), ("2 h0", ["P1 x0 = x4"])])
def test_the_cofiber_of_a_class_of_filtration_1_is_a_module(name, cells, sphere):
    x = sphere.lookup(name)
    module = ext.cell_module({"x0": 0, f"x{x.stem + 1}": x.stem + 1}, cells, prime=3)
    assert chart_of(ext.cofiber(x), 40, 7) == chart_of(module, 40, 7)


def test_cofibers_of_self_maps(sphere):
    (v1,) = ext.resolve(moore(), 4, 1).basis(4, 1)
    assert chart_of(ext.cofiber(-v1), 30, 5) == chart_of(ext.cell_module(*V1, prime=3), 30, 5)
    cone = ext.resolve(ext.cofiber(b0 := sphere.lookup("b0")), 40, 6)
    assert not b0 * cone.basis(0, 0)[0] and sphere.lookup("h1") * cone.basis(0, 0)[0]


def test_a_file_cannot_choose_among_classes():
    fields = {"p": 3, "type": "finite dimensional module", "gens": {"x": 0, "y": 0}}
    with pytest.raises(ValueError, match="among the 2 classes"):
        ext.resolve(ext.load_module(fields | {"cofiber": {"s": 1, "t": 1, "idx": 0}}), 3)


def test_version_3_opens():
    stored = ext.load(Path(__file__).with_name("version_3.zip"))
    assert stored.module == ext.cell_module(*V1, prime=3).dual()
    assert differentials(stored) == differentials(ext.resolve(stored.module, 40, 5))


def test_a_run_is_saved_and_goes_on(tmp_path):
    module, path = ext.cell_module(*V1, prime=3).dual(), tmp_path / "run.zip"
    first = ext.resolve(module, 20, 3, checkpoint=path)
    first.name(2 * first.basis(-6, 0)[0], "twice")
    assert pickle.loads(pickle.dumps(first)).lookup("2 twice") == first.basis(-6, 0)[0]
    resumed = ext.resolve(module, 50, 7, checkpoint=path)
    assert (
        differentials(ext.load(path))
        == differentials(resumed)
        == differentials(ext.resolve(module, 50, 7))
    )
    with pytest.raises(ValueError, match="another module"):
        ext.resolve(ext.sphere(prime=5), 3, checkpoint=path)


def test_the_command_and_its_chart(tmp_path, capsys):
    __main__.main(
        ["ext", "sphere", "--prime", "3", "--stem", "13", "--chart", str(tmp_path / "c.json")]
    )
    assert "   10    2    1" in capsys.readouterr().out
    edges = json.loads((tmp_path / "c.json").read_text())["edges"]
    lines = {(x["source"], x.get("target"), x["attributes"][0]) for x in edges}
    assert {("11_1_0", "11_2_0", "a0"), ("10_2_0", "13_3_0", "h0")} < lines
    assert [source for source, target, _ in lines if target is None] == ["0_7_0"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.d2(11, 1), "d2 is for the prime 2"),
        (lambda r: r.e3_dimensions(), "d2 is for the prime 2"),
        (lambda r: r.extend(3, d2=True), "d2 is for the prime 2"),
        (lambda r: r.h(0).sq0(), r"Sq\^0 is for the prime 2"),
        (lambda r: ext.secondary_product(r.h(0), r.h(0)), "product is for the prime 2"),
        (lambda r: ext.projective_space(algebra=A(prime=3)), "space is for the prime 2"),
        (lambda r: r.h(0) * ext.resolve(ext.sphere(), 0, 0).lookup("1"), "one prime"),
        (lambda r: r.module.tensor(ext.sphere(prime=5)), "one prime"),
        (lambda r: ext.sphere(A(1), prime=3), "at the prime 2, not 3"),
        (lambda r: r.extend(1022), "stem must be from 0 to 1021"),
        (lambda r: ext.Class(r, 3, 1, (3,)), "from 0 to 2"),
    ],
)
def test_errors(call, message, sphere):
    with pytest.raises(ValueError, match=message):
        call(sphere)


def table(reference, name):
    sizes = collections.Counter()
    with (reference("steenrod/odd") / f"{name}.csv").open() as file:
        for row in csv.DictReader(file):
            sizes[int(row["stem"]), int(row["s"])] += int(row["dim"])
    return sizes


@pytest.mark.parametrize(("p", "stem", "top"), [(3, 159, 42), (5, 199, 39)])
def test_reference_spheres(p, stem, top, reference, backend):
    assert chart_of(ext.sphere(prime=p), stem, top) == table(
        reference, f"ext_S_{p}_stem{stem}_s{top}"
    )


def test_reference_modules(reference, backend):
    files = (reference("steenrod/odd/modules")).glob("*.json")
    found = {
        x.stem: ext.resolve(ext.load_module(x), 30, 30, max_degree=30).dimensions() for x in files
    }
    low = {name: {at: x for at, x in own.items() if sum(at) <= 30} for name, own in found.items()}
    assert len(found) == 14 and low["C3"] == table(reference, "ext_C3_t30")
    assert low["C3"] == {at: x for at, x in chart_of(moore(), 30, 30).items() if sum(at) <= 30}


@pytest.mark.gpu
@pytest.mark.parametrize(("p", "stem", "top"), [(3, 200, 30), (3, 490, 3), (7, 470, 12)])
def test_cpu_and_gpu_store_the_same(p, stem, top):
    def vectors():
        resolution = ext.resolve(ext.sphere(prime=p), stem, top)
        return [(d.degrees, [x.tobytes() for x in d.values]) for d in resolution._state.d]

    with jaxalg.implementation("xla"):
        expected = vectors()
    assert vectors() == expected
