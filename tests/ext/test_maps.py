"""Products, maps of modules, Massey products and Sq^0."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from jaxalg import ext
from jaxalg.ext._engine import Engine
from jaxalg.steenrod import A, Subalgebra
from tests.ext.checks import (
    C2,
    JOKER,
    TOGETHER,
    assert_rows,
    classes,
    cone,
    outputs,
    rank,
    read_table,
    resolved,
)
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"
pytestmark = TOGETHER


@pytest.fixture(scope="class")
def sphere(backend):
    return ext.resolve(ext.sphere(), 34, 12)


class TestProducts:
    def test_either_factor_can_be_lifted(self, sphere):
        some = [x for x in classes(sphere, 17, 6) if x.stem in (0, 3, 8, 14, 15, 17)]
        maps = {x: ext.chain_map(x) for x in some}
        ext.lift(maps.values(), 17, 6)
        with mock.patch.object(Engine, "solve", side_effect=AssertionError("it was not kept")):
            pairs = [(maps[a](b), maps[b](a), a * b) for a, b in itertools.combinations(some, 2)]
        assert all(x == y == z for x, y, z in pairs) and sum(bool(x) for x, _, _ in pairs) > 30

    def test_a_map_goes_on_when_its_resolution_does(self, backend):
        small = ext.resolve(ext.sphere(), 15, 5)
        times_d0 = ext.chain_map(small.lookup("d0"))
        ext.lift([times_d0], 100, 100)
        with pytest.raises(ValueError, match="not computed"):
            times_d0(small.h(2))
        assert times_d0(small.extend(34, 8).lookup("g")) == small.lookup("e0^2") != 0

    def test_matrices_are_those_of_h_products(self, sphere):
        joker = ext.resolve(ext.cell_module(*JOKER), 20, 6)
        for resolution, i in itertools.product([sphere, joker], range(3)):
            for stem, s in itertools.product([0, 6, 15, 17], [0, 2, 3, 5]):
                found = resolution.product_matrix(sphere.h(i), stem, s)
                assert found.dtype == np.uint8
                assert np.array_equal(found, resolution.h_products(i, stem, s))
        (x,) = joker.basis(0, 0)
        assert sphere.product_matrix(x, 3, 1).tolist() == joker.h_products(2, 0, 0).tolist()

    def test_the_table(self, sphere):
        table = sphere.product_table()
        expected = [(0, 1), (1, 1), (3, 1), (7, 1), (8, 3), (9, 5), (11, 5), (14, 4), (15, 1)]
        expected += [
            (16, 7),
            (17, 4),
            (17, 9),
            (18, 4),
            (19, 3),
            (19, 9),
            (20, 4),
            (22, 8),
            (23, 7),
        ]
        assert [(a.stem, a.s) for a in table if a.stem <= 23] == expected
        for a in map(sphere.lookup, ["h2", "c0", "d0"]):
            assert list(table[a]) == [(x.stem, x.s) for x in _firsts(sphere, 34 - a.stem, 12 - a.s)]
            for at in [(14, 4), (15, 5), (17, 4)]:
                rows = [list(ext.chain_map(x)(a).coefficients) for x in sphere.basis(*at)]
                assert table[a][at].tolist() == rows

    @pytest.mark.parametrize(
        ("algebra", "expected"),
        [
            (A(1), [(0, 1), (1, 1), (4, 3), (8, 4)]),
            (Subalgebra([1, 1]), [(0, 1), (2, 1)]),
            (Subalgebra([]), []),
        ],
        ids=repr,
    )
    @not_on_gpu
    def test_tables_over_subalgebras(self, algebra, expected, backend):
        table = ext.resolve(ext.sphere(algebra), 20, 10).product_table()
        assert [(a.stem, a.s) for a in table] == expected

    def test_threads_share_the_kept_maps(self):
        own, other = (ext.resolve(ext.sphere(), 23, 8) for _ in range(2))
        factors = classes(own, 9, 4)
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(ext.chain_map(own.lookup("d0")), factors))
        assert found == [x * other.lookup("d0") for x in factors]

    def test_kept_maps_are_not_pickled(self, sphere):
        before = pickle.dumps(sphere)
        product = sphere.lookup("c0^2")
        assert pickle.dumps(sphere) == before and pickle.loads(before).lookup("c0^2") == product


def _firsts(resolution, stem, filtration):
    return [x for x in classes(resolution, stem, filtration) if x.coefficients[0]]


class TestMapsOfModules:
    @pytest.mark.parametrize("i", range(3))
    @not_on_gpu
    def test_the_long_exact_sequence_of_a_cofiber(self, i, sphere):
        n, cell = 2**i, sphere.module
        middle = ext.resolve(cone(n), 24, 9)
        include = ext.induced(ext.module_map(middle.module, cell, {"x": "x0"}), middle, sphere)
        top = ext.module_map(cell, middle.module, {"x0": "y"}, degree=n)
        pinch = ext.induced(top, sphere, middle)
        assert (include.bidegree, pinch.bidegree) == ((0, 0), (-n, 0))
        for stem, s in itertools.product(range(25), range(1, 9)):
            maps = [
                sphere.h_products(i, stem - n + 1, s - 1),
                include.matrix(stem, s),
                pinch.matrix(stem, s),
                sphere.h_products(i, stem - n, s),
            ]
            for f, g in itertools.pairwise(maps):
                assert not (f @ g % 2).any() and rank(f) + rank(g) == len(g)

    def test_the_hurewicz_maps(self, sphere):
        ko, tmf = (ext.resolve(ext.sphere(A(n)), 34, 12) for n in (1, 2))
        to_ko, to_tmf = ext.restriction(sphere, ko), ext.restriction(sphere, tmf)
        seen = {(x.stem, x.s) for x in classes(sphere, 20, 12) if x.stem and to_ko(x)}
        assert seen == {(1, 1), (2, 2), (9, 5), (10, 6), (17, 9), (18, 10)}
        c0, d0, g, h3 = map(sphere.lookup, ["c0", "d0", "g", "h3"])
        assert to_tmf(c0) and to_tmf(d0 * g) == to_tmf(d0) * to_tmf(g) != 0 and not to_tmf(h3)
        onward = ext.restriction(tmf, ko)
        assert all(onward(to_tmf(x)) == to_ko(x) for x in classes(sphere, 20, 12))

    def test_a_change_of_basis(self, sphere):
        plain = ext.resolve(ext.sphere(), 34, 8, max_profile=())
        there, back = ext.restriction(sphere, plain), ext.restriction(plain, sphere)
        assert all(back(there(x)) == x for x in classes(sphere, 34, 8))
        assert there(sphere.lookup("n")) == plain.lookup("n")

    def test_images_follow_by_linearity(self):
        quotient, joker = ext.presented_module({"g": 0}, ["Sq3 g"]), ext.cell_module(*JOKER)
        f = ext.module_map(quotient, joker, {"g": "x0"})
        assert [rank(f.matrix(d)) for d in range(6)] == [1, 1, 1, 1, 1, 0]

    @pytest.mark.parametrize(
        ("images", "degree", "message"),
        [
            ({"x0": "x0"}, 0, r"no map of modules: by Sq\(1\)"),
            ({"x0": "x1"}, 0, "has degree 1, not 0"),
            ({"z": "x1"}, 1, "unknown generator"),
            ({"0": "x1"}, 1, "zero needs no image"),
        ],
    )
    def test_what_is_no_map(self, images, degree, message):
        with pytest.raises(ValueError, match=message):
            ext.module_map(ext.sphere(), ext.cell_module(*C2), images, degree=degree)


class TestOperations:
    @pytest.mark.parametrize(
        ("entries", "value"),
        [
            ("h0, h1, h0", "h1^2"),
            ("h1, h0, h1", "h0 h2"),
            ("h2, h1, h2", "h1 h3"),
            ("h1, h2, h1", "h2^2"),
            ("h2^2, h0, h1", "c0"),
            ("h3, h0^4, h1", "Ph1"),
            ("h3, h0^4, d0", "Pd0"),
            ("h3^2, h1, h2", "c1"),
        ],
    )
    def test_known_brackets(self, entries, value, sphere):
        a, b, c = map(sphere.lookup, entries.split(","))
        for bracket in ext.massey(a, b, c), ext.massey(c, b, a):
            assert sphere.lookup(value) in bracket and 0 not in bracket

    def test_indeterminacy(self, sphere):
        bracket = ext.massey(*map(sphere.lookup, ["h0^2", "h3^2", "h2"]))  # which holds f0
        assert bracket.indeterminacy == (sphere.lookup("h0^2 h2 h4"),)
        assert bracket.value + bracket.indeterminacy[0] in bracket and 0 not in bracket
        assert sphere.h(0) * bracket.value == sphere.lookup("h1 e0")
        assert sphere.h(1) not in bracket

    def test_brackets_in_a_module(self, sphere):
        moore = ext.resolve(ext.cell_module(*C2), 12, 6)
        h0, h1, (bottom,), (v1,) = sphere.h(0), sphere.h(1), moore.basis(0, 0), moore.basis(2, 1)
        for bracket in ext.massey(h1, h0, bottom), ext.massey(bottom, h0, h1):
            assert (bracket.value, bracket.indeterminacy) == (v1, ())
        assert ext.massey(h0 * h1, h0, bottom).value == 0

    def test_an_undefined_bracket_names_the_product(self, sphere):
        h0, h1, h2 = map(sphere.h, range(3))
        with pytest.raises(ValueError, match=r"a \* b = x\(3, 2, 0\) is not zero"):
            ext.massey(h2, h0, h1)
        with pytest.raises(ValueError, match=r"b \* c = x\(2, 2, 0\) is not zero"):
            ext.massey(h0, h1, h1)

    def test_sq0(self, sphere):
        for x, y in ("h0", "h1"), ("h3", "h4"), ("c0", "c1"), ("d0", "d1"), ("h1 h3", "h2 h4"):
            assert sphere.lookup(x).sq0() == sphere.lookup(y)
        small = classes(sphere, 7, 3)
        assert all((a * b).sq0() == a.sq0() * b.sq0() for a in small for b in small)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda unit, x: ext.chain_map(x), "unit must resolve the sphere"),
        (lambda unit, x: ext.chain_map(x, unit)(x), "x must be a class of <Module S"),
        (lambda unit, x: ext.massey(x, unit.h(0), x), "a or c must be"),
        (lambda unit, x: ext.massey(unit.h(0), x, unit.h(0)), "b must be"),
        (lambda unit, x: x.sq0(), "for the sphere"),
        (lambda unit, x: unit.h(2).sq0(), "stem 7 in filtration 1 is not computed"),
        (lambda unit, x: x.resolution.product_table(), "use product_matrix"),
        (lambda unit, x: x.resolution.product_matrix(x, 0, 0), "class of the sphere"),
        (lambda unit, x: ext.restriction(unit, x.resolution), "differ in degree 1"),
        (
            lambda unit, x: ext.induced(
                ext.module_map(unit.module, unit.module, {}), unit, x.resolution
            ),
            "target must resolve",
        ),
    ],
)
def test_errors(call, message):
    unit, moore = ext.resolve(ext.sphere(), 4), ext.resolve(ext.cell_module(*C2), 4)
    with pytest.raises(ValueError, match=message):
        call(unit, moore.basis(0, 0)[0])


@not_on_gpu
def test_reference_chain_maps(reference, backend):
    for name, cap in ("g-S_2-nassau", None), ("g-S_2", ()):
        unit = resolved(reference, "S_2", 25, 9, cap)
        assert_rows(ext.chain_map(unit.lookup("g")).matrix, outputs(reference, f"lift_hom-{name}"))
    cell, two = unit.extend(15, 15), resolved(reference, "Cnu", 15, 15)
    include = ext.induced(ext.module_map(two.module, cell.module, {"x0": "x0"}), two, cell)
    assert_rows(include.matrix, outputs(reference, "lift_hom-S_2-Cnu"))
    pinch = ext.induced(ext.module_map(cell.module, two.module, {"x0": "x4"}, degree=4), cell, two)
    assert_rows(pinch.matrix, outputs(reference, "lift_hom-Cnu-S_2"))
    assert_rows(unit.extend(30, 7).sq0, outputs(reference, "sq0-milnor"))


@pytest.mark.parametrize("name", ["S_2", "C2"])
@not_on_gpu
def test_reference_brackets(name, reference, backend):
    unit, own = (resolved(reference, x, 26, 12) for x in ("S_2", name))
    for stem, s, coefficients, value in outputs(reference, f"massey-{name}-P"):
        bracket = ext.massey(unit.h(3), unit.h(0) ** 4, ext.Class(own, stem, s, coefficients))
        assert ext.Class(own, stem + 8, s + 4, value) in bracket


@not_on_gpu
def test_reference_products(reference, backend):
    highest, folder = 90 if backend == "gpu" else 60, reference("steenrod/secondary")
    table = ext.resolve(ext.sphere(), highest, highest, max_degree=highest).product_table()
    counts = read_table(folder / "indecomposables_S0_t90.csv")
    expected = [at for at, count in sorted(counts.items()) for _ in range(count)]
    assert [(a.stem, a.s) for a in table] == [at for at in expected if sum(at) <= highest]
    ranks = read_table(folder / "product_rank_S0_t90.csv")
    factors = {key[:2] for key in ranks}
    found = {
        (a.stem, a.s, *at): rank(matrix)
        for a in table
        for at, matrix in table[a].items()
        if (a.stem, a.s) in factors and at[1] and matrix.any()
    }
    assert found == {key: x for key, x in ranks.items() if sum(key) <= highest}
