"""The Adams d2."""

import ast
import itertools
import pickle
import re

import jax
import numpy as np
import pytest

import jaxalg
from jaxalg import ext
from jaxalg.ext import _d2
from jaxalg.ext._chains import chain
from jaxalg.steenrod import A
from tests.ext.checks import (
    C2,
    JOKER,
    TOGETHER,
    assert_rows,
    classes,
    cone,
    homotopies,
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
    return ext.resolve(ext.sphere(), 40, 14, d2=True)


class TestSphere:
    @pytest.mark.parametrize(
        ("source", "target"),
        [
            ("h4", "h0 h3^2"),
            ("h5", "h0 h4^2"),
            ("e0", "h1^2 d0"),
            ("i", "h0 Pd0"),
            ("j", "h0 Pe0"),
            ("k", "h0 d0^2"),
            ("l", "h0 d0 e0"),
            ("m", "h0 e0^2"),
        ],
    )
    def test_known_differentials(self, source, target, sphere):
        assert sphere.lookup(source).d2() == sphere.lookup(target) != 0

    def test_d2_twice_is_zero(self, sphere):
        images = [x.d2() for x in classes(sphere, 40, 12)]
        assert sum(map(bool, images)) >= 30 and not any(x.d2() for x in images if x.stem >= 0)

    def test_the_leibniz_rule(self, sphere):
        moore = ext.resolve(ext.cell_module(*C2), 40, 14)
        ext.lift([ext.chain_map(x, sphere) for x in classes(moore, 40, 14)], 17, 6)
        nonzero = 0
        for a, own in itertools.product(
            map(sphere.lookup, ["h1", "d0", "h4", "e0"]), [sphere, moore]
        ):
            for x in classes(own, 40 - a.stem, 12 - a.s):
                assert (a * x).d2() == a.d2() * x + a * x.d2()
                nonzero += bool((a * x).d2())
        assert nonzero > 15

    def test_hidden_extensions(self, sphere):
        for a, b, hidden in ("h2", "h4^2", "p"), ("h1", "h0^3 h5", "q"):
            for pair in itertools.permutations(map(sphere.lookup, [a, b])):
                assert ext.secondary_product(*pair) == (0, sphere.lookup(hidden))
        one, h0, d0, h4 = map(sphere.lookup, ["1", "h0", "d0", "h4"])
        assert ext.secondary_product(one, d0) == ext.secondary_product(d0, one) == (d0, 0)
        assert ext.secondary_product(h0, sphere.h(1)) == (0, 0)
        with pytest.raises(ValueError, match=r"d2\(b\) = x\(14, 3, 0\) is not zero"):
            ext.secondary_product(h0, h4)

    def test_the_e3_page(self, sphere):
        e2, e3 = sphere.dimensions(), sphere.e3_dimensions(19, 12)
        gone = [(14, 3), (15, 1), (16, 6), (17, 4), (17, 6), (17, 7), (18, 4), (18, 5)]
        expected = {at: k - (at in gone) for at, k in e2.items() if at[0] <= 19 and at[1] <= 12}
        assert e3 == {at: k for at, k in expected.items() if k}
        assert max(sphere.e3_dimensions()) < (41, 0) and sphere.dimensions() == e2

    def test_asking_in_any_order_gives_the_same(self, sphere):
        lazy = ext.resolve(ext.sphere(), 31, 9)
        for at in [(17, 4), (31, 1), (23, 9), (31, 9), (15, 1), (29, 7)]:
            found = lazy.d2(*at)
            assert found.dtype == np.uint8 and np.array_equal(found, sphere.d2(*at))
        assert homotopies(lazy.extend(40, 14, d2=True)) == homotopies(sphere)


@pytest.mark.exhaustive
@not_on_gpu
def test_hopf_invariant_one_far_out(backend):
    """Here runs take several words."""
    i = 6 if backend == "portable" else 8
    sphere = ext.resolve(ext.sphere(), 2**i - 1, 3)
    assert sphere.h(i).d2() == sphere.h(0) * sphere.h(i - 1) ** 2 != 0


@not_on_gpu
def test_a_shift_changes_nothing(backend):
    moore, low = (ext.resolve(ext.cell_module(*C2).shift(k), 22 + k, 8) for k in (0, -30))
    expected = {(n - 30, s): k for (n, s), k in moore.e3_dimensions().items()}
    assert low.e3_dimensions() == expected != low.dimensions()


def test_the_joker_has_one_homotopy_which_is_not_zero(backend):
    joker, chosen = (ext.resolve(ext.cell_module(*JOKER), 20, 8) for _ in range(2))
    page = joker.e3_dimensions()
    assert page == chosen.choose_homotopy({(2, 2, 0): "x3"}).e3_dimensions()
    assert page != joker.dimensions() and not any(x.d2().d2() for x in classes(joker, 20, 4))
    with pytest.raises(ValueError, match="zero homotopy does not lift") as error:
        joker.choose_homotopy({}).e3_dimensions()
    assert listed(error.value) == [{(2, 2, 0): "x3"}]


def listed(error):
    """The homotopies that an error gives to choose from."""
    lines = re.findall(r"^    (.*)", str(error), re.MULTILINE)
    return [{} if line.startswith("zero") else ast.literal_eval(f"{{{line}}}") for line in lines]


def answer(question, *args):
    try:
        return np.asarray(question(*args)).tolist()
    except ValueError as error:
        assert "does not decide" in str(error)
        return None


UNDECIDED = {
    "C2 Cnu": cone(1).tensor(cone(4)),
    "Cnu Csigma": cone(4).tensor(cone(8)),
    "RP(6, 15)": ext.projective_space(6, 15),
    "two spheres": ext.sphere() + ext.sphere().shift(1),
}


@pytest.mark.parametrize("module", UNDECIDED.values(), ids=UNDECIDED)
def test_d2_is_given_just_where_all_homotopies_agree(module):
    unchosen = ext.resolve(module, 18, 6)
    with pytest.raises(ValueError, match=r"does not decide d2 on .*choose_homotopy") as error:
        unchosen.e3_dimensions()
    spectra = [ext.resolve(module, 18, 6).choose_homotopy(x) for x in listed(error.value)]
    assert len(spectra) == 2 ** ext.resolve(module.tensor(module.dual()), -1, 2).dimension(-1, 2)
    for stem, s in (at for at in unchosen.dimensions() if at[1] <= 4):
        matrices = np.array([spectrum.d2(stem, s) for spectrum in spectra])
        agreed = [
            rows[0].tolist() if (rows == rows[0]).all() else None
            for rows in matrices.swapaxes(0, 1)
        ]
        assert answer(unchosen.d2, stem, s) == (None if None in agreed else agreed)
        assert [answer(lambda x: x.d2().coefficients, x) for x in unchosen.basis(stem, s)] == agreed


def test_the_top_cell_of_rp_6_15_does_not_split_in_one_spectrum_and_does_in_another():
    space = ext.resolve(ext.projective_space(6, 15), 16, 3)
    with pytest.raises(ValueError, match=r"does not decide d2 on \(15, 0\)") as error:
        space.d2(15, 0)
    assert {space.choose_homotopy(x).d2(15, 0).any() for x in listed(error.value)} == {False, True}


def test_many_homotopies_are_listed_by_a_basis():
    wedge = ext.cell_module({"a": 0, "b": 0, "x": 1, "y": 1})
    with pytest.raises(ValueError, match="plus any sum") as error:
        ext.resolve(wedge, 2).d2(1, 0)
    assert len(listed(error.value)) == 1 + 4


@pytest.mark.exhaustive
@pytest.mark.parametrize("stem", [15, 24])
def test_infinite_projective_space_has_the_d2_of_kahn_and_priddy(stem):
    assert ext.resolve(ext.projective_space(1, None), stem, 2).d2(15, 0).tolist() == [[1]]


@pytest.mark.exhaustive
def test_higher_cells_decide_more_and_change_nothing(monkeypatch):
    monkeypatch.setattr(_d2, "LEAST_STEMS", 0)
    space = ext.resolve(ext.projective_space(1, None), 15, 6)
    bidegrees = [at for at in space.dimensions() if at[1] <= 4]
    early = [answer(space.d2, *at) for at in bidegrees]
    with pytest.raises(ValueError, match="may once more stems are resolved"):
        space.d2(15, 0)
    late = [space.extend(32, 3).d2(*at).tolist() for at in bidegrees]
    assert all(x in (None, y) for x, y in zip(early, late, strict=True))


def test_looking_ahead_leaves_the_range_alone():
    space = ext.resolve(ext.projective_space(1, 8), 4, 6)
    before = repr(space)
    assert space.e3_dimensions() and repr(space) == before


def test_hidden_extensions_and_charts_need_the_choice_too(pyplot):
    sphere, own = (ext.resolve(m, 9, 7) for m in (ext.sphere(), UNDECIDED["C2 Cnu"]))
    (bottom,) = own.basis(0, 0)
    assert ext.secondary_product(bottom, sphere.h(1)) == (sphere.h(1) * bottom, 0)
    with pytest.raises(ValueError, match="does not decide a product's term"):
        ext.secondary_product(bottom, sphere.h(3))
    with pytest.raises(ValueError, match="does not decide"):
        own.chart(page=3)
    assert own.chart(page=3, stems=(0, 3)) and own.chart(d2=True, stems=(0, 3))


@not_on_gpu
def test_the_cofiber_of_h4_is_no_spectrum(backend):
    resolution = ext.resolve(cone(16), 17, 4)
    with pytest.raises(ValueError, match="cohomology of no spectrum"):
        resolution.d2(0, 0), resolution.d2(8, 2)


def test_a_chosen_homotopy_gives_the_cofiber_of_4(backend):
    wedge = ext.resolve(ext.sphere() + ext.sphere().shift(1), 8, 8)
    e3 = wedge.choose_homotopy({(0, 2, 0): "R.x0"}).e3_dimensions()
    orders = [sum(k for (n, _), k in e3.items() if n == stem) for stem in range(5)]
    assert orders == [2, 1, 2, 3, 2]  # as logarithms, from the first stable stems Z, 2, 2, 8, 0


def test_a_killed_run_resumes(tmp_path, monkeypatch):
    path, step, steps = tmp_path / "d2.zip", chain._solve, []

    def die_once(engine, target, k, missing):
        steps.extend([k] * bool(missing))
        if missing and k == 5 and steps.count(5) == 1:
            raise KeyboardInterrupt
        return step(engine, target, k, missing)

    monkeypatch.setattr(chain, "_solve", die_once)
    with pytest.raises(KeyboardInterrupt):
        ext.resolve(ext.sphere(), 20, 8, d2=True, checkpoint=path)
    ext.resolve(ext.sphere(), 20, 8, d2=True, checkpoint=path)
    assert steps == [1, 2, 3, 4, 5, 5, 6, 7, 8]
    assert homotopies(ext.load(path)) == homotopies(ext.resolve(ext.sphere(), 20, 8, d2=True))


@pytest.mark.parametrize("is_zero", [False, True])
def test_a_checkpoint_keeps_its_homotopy_and_overrides_none(is_zero, tmp_path):
    module, path = UNDECIDED["two spheres"], tmp_path / "d2.zip"
    saved, other = [{(0, 2, 0): "R.x0"}, {}][:: -1 if is_zero else 1]
    with pytest.raises(ValueError, match="does not decide"):
        ext.resolve(module, 3, d2=True, checkpoint=path)
    ext.resolve(module, 3).choose_homotopy(saved).extend(3, d2=True, checkpoint=path)
    with pytest.raises(ValueError, match="another homotopy"):
        ext.resolve(module, 3).choose_homotopy(other).extend(4, checkpoint=path)
    resumed = ext.resolve(module, 5, d2=True, checkpoint=path)
    for own in resumed, ext.load(path), pickle.loads(pickle.dumps(resumed)):
        assert own.d2(1, 0).any() != is_zero


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.d2(9, 1), "not computed"),
        (lambda r: ext.resolve(r.module.over(A(1)), 4).d2(1, 1), "for the whole algebra"),
        (lambda r: ext.resolve(r.module.over(A(1)), 500, d2=True), "for the whole algebra"),
        (lambda r: r.choose_homotopy({(2, 2, 0): "x1"}), "has degree 1, not 3"),
        (lambda r: r.choose_homotopy({(2, 2, 1): "0"}), "has 1 generators"),
        (lambda r: r.choose_homotopy({(2, 1, 0): "0"}), r"\(stem, 2, index\)"),
        (lambda r: r.choose_homotopy({(9, 2, 0): "0"}), "not computed"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(ext.resolve(ext.cell_module(*C2), 4))


@pytest.mark.gpu
def test_cpu_and_gpu_find_the_same():
    def found():
        return homotopies(ext.resolve(ext.sphere(), 62, 12, d2=True).extend(104, 1, d2=True))

    with jaxalg.implementation("pallas"):
        on_gpu = found()
    with jax.default_device(jax.devices("cpu")[0]):
        assert found() == on_gpu


@pytest.mark.parametrize(
    ("name", "module", "cap"),
    [
        ("S_2", "S_2", ()),
        ("C2", "C2", ()),
        ("C2-nassau", "C2", None),
        ("tmf", "A-mod-Sq1-Sq2-Sq4", ()),
    ],
)
@not_on_gpu
def test_reference_differentials(name, module, cap, reference, backend):
    assert_rows(resolved(reference, module, 30, 7, cap).d2, outputs(reference, f"secondary-{name}"))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "module", "on_cpu"),
    [("S0_t78", "S_2", 62), ("C2_t56", "C2", 56), ("tmf_t56", "A-mod-Sq1-Sq2-Sq4", 44)],
)
@not_on_gpu
def test_reference_ranks(name, module, on_cpu, reference, backend):
    t = int(name[-2:]) if backend == "gpu" else on_cpu
    resolution = resolved(reference, module, 0, 0, None).extend(t, t, max_degree=t, d2=True)
    found = {at: rank(resolution.d2(*at)) for at in resolution.dimensions() if sum(at) < t}
    expected = read_table(reference("steenrod/secondary") / f"d2_rank_{name}.csv")
    assert {at: x for at, x in found.items() if x} == {
        at: x for at, x in expected.items() if sum(at) < t
    }


@pytest.mark.parametrize(
    ("name", "module", "at", "cap"),
    [
        ("h_0-S_2", "S_2", (0, 1), ()),
        ("h_0-S_2-nassau", "S_2", (0, 1), None),
        ("v_1-C2", "C2", (2, 1), ()),
    ],
)
@not_on_gpu
def test_reference_secondary_products(name, module, at, cap, reference, backend):
    unit, own = (resolved(reference, x, 30, 7, cap) for x in ("S_2", module))
    lines = reference(f"steenrod/secondary/sseq_outputs/secondary_product-{name}.txt")[1:]
    lines = [line for line in lines if "[x_" in line]  # the others are products in Ext
    for line in lines:
        (stem, s, k), *expected = map(
            ast.literal_eval, re.search(r"x_(.*)\] = (.*) \+ λ (.*)", line).groups()
        )
        found = ext.secondary_product(*own.basis(*at), unit.basis(stem, s)[k])
        assert [list(x.coefficients) for x in found] == expected, line
    assert len(lines) > 30
