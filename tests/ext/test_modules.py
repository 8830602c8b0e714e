import collections
import itertools
import json
import math

import pytest

from jaxalg import ext
from jaxalg.steenrod import A, Subalgebra
from tests.ext.checks import C2, JOKER, TOGETHER, chart_of, differentials, rank, resolved

pytestmark = TOGETHER

MOORE = {"p": 2, "type": "finite dimensional module", "gens": C2[0], "actions": C2[1]}
PRESENTED = {"p": 2, "type": "finitely presented module", "gens": {"x": 0}}
PROJECTIVE = {"p": 2, "type": "real projective space", "min": 1}


def actions(module, degrees):
    return {(d, e): module._action(e - d, d).tolist() for d in degrees for e in degrees if d < e}


def as_cells(module, degrees):
    """The same module through the algebra's generators alone, which checks its relations."""
    names = {d: [f"x{d}_{k}" for k in range(module.dimension(d))] for d in degrees}
    lines = [
        f"Sq({', '.join(map(str, g))}) {x} = {y}"
        for g in module.algebra.generators()
        for d in degrees
        for n in range(1, degrees[-1] - d + 1)
        if g in (basis := module.algebra.basis(n))
        for x, row in zip(names[d], module._action(n, d)[basis.index(g)], strict=True)
        for y, entry in zip(names[d + n], row, strict=True)
        if entry
    ]
    return ext.cell_module({x: d for d in degrees for x in names[d]}, lines, algebra=module.algebra)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ext.projective_space(-9),
        lambda: ext.projective_space(-16, algebra=A(2), clear_bottom=True),
        lambda: ext.projective_space(1).tensor(ext.cell_module(*JOKER).shift(-3)),
        lambda: ext.projective_space(3, 17).dual(),
        lambda: ext.cell_module(*JOKER).tensor(ext.cell_module(*JOKER)).dual().over(A(1)),
        lambda: ext.presented_module({"x": 0, "y": 2}, ["Sq1 x", "Sq2 x = y"]),
        lambda: ext.projective_space(1, algebra=Subalgebra([0], False)),
    ],
)
def test_derived_actions_are_modules(make):
    module = make()
    degrees = range(module.bottom, module.bottom + 16)
    assert actions(as_cells(module, degrees), degrees) == actions(module, degrees)


def test_squares_in_projective_space():
    space = ext.projective_space(-20)
    for m, i in ((m, i) for m in range(-20, 20) for i in range(1, 20)):
        binomial = math.comb(m, i) if m >= 0 else math.comb(i - m - 1, i)
        assert space._action(i, m)[0, 0, 0] == binomial % 2


def test_atiyah_duality():
    dual, expected = ext.projective_space(3, 17).dual(), ext.projective_space(-18, -4).shift(1)
    assert actions(dual, range(-17, -2)) == actions(expected, range(-17, -2))


def test_the_smash_square_of_the_moore_spectrum():
    moore = ext.cell_module(*C2)
    lines = ["Sq1 a = b + c", "Sq1 b = d", "Sq1 c = d", "Sq2 a = d"]
    expected = ext.cell_module({"a": 0, "b": 1, "c": 1, "d": 2}, lines)
    assert actions(moore.tensor(moore), range(3)) == actions(expected, range(3))


@pytest.mark.exhaustive
def test_change_of_rings():
    ko = chart_of(ext.sphere(A(1)))
    towers = {(n, s) for n, low in [(0, 0), (4, 3), (8, 4), (12, 7)] for s in range(low, 9)}
    assert ko == dict.fromkeys(towers | {(1, 1), (2, 2), (9, 5), (10, 6)}, 1)
    quotient, joker = ext.presented_module({"x": 0}, ["Sq1 x", "Sq2 x"]), ext.cell_module(*JOKER)
    assert chart_of(quotient) == ko
    assert chart_of(quotient.tensor(joker)) == chart_of(joker.over(A(1)))


def test_degenerate_modules():
    assert chart_of(ext.presented_module({"x": 0, "y": 3})) == {(0, 0): 1, (3, 0): 1}
    assert chart_of(ext.presented_module({"x": 0, "y": 3}, "y + Sq3 x")) == {(0, 0): 1}
    assert chart_of(ext.presented_module({"x": 0}, ["x"])) == {}
    assert chart_of(ext.cell_module(*C2, algebra=Subalgebra([1]))) == {(0, 0): 1}
    assert chart_of(ext.cell_module(C2[0], algebra=Subalgebra([]))) == {(0, 0): 1, (1, 0): 1}
    assert chart_of(ext.sphere().shift(900), 914) == {
        (n + 900, s): k for (n, s), k in chart_of(ext.sphere()).items()
    }


@pytest.mark.parametrize(
    "changes",
    [
        {"actions": ["  sq^1   x0=x1 ", ""]},
        {"actions": ["b x0 = 3 x1", "P(1) x0 = 2 * x1 + 0", "Sq2 x1 = 0"]},
        {"actions": ["P^0_1 x0 = x1", "P1 x0 = x1", "Q_0 x0 = x1"]},
        {"gens": {"a*b": 1, "b": 0}, "actions": ["b b = a*b"]},
        {"type": "Finite  Dimensional Module ", "Name": None, "self_maps": [], "generic": False},
        {"profile": {"truncated": False}, "shift": 0},
    ],
)
def test_spellings(changes):
    assert ext.load_module(MOORE | changes) == ext.cell_module(*C2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_files(encoding, tmp_path):
    path = tmp_path / "Moore.json"
    path.write_text(json.dumps(MOORE | {"shift": -1}, indent=2) + "\n\n", encoding, newline="\r\n")
    assert ext.load_module(path) == ext.cell_module(*C2).shift(-1)
    assert ext.load_module(str(path)).name == "Moore"


def test_a_file_in_another_encoding_is_refused(tmp_path):
    path = tmp_path / "Moore.json"
    path.write_text(json.dumps(MOORE), "utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        ext.load_module(path)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (MOORE | {"p": 3}, "Sq1 is for the prime 2"),
        (MOORE | {"p": 9}, "must be a prime"),
        ({"CW_complexes": {"C2": {"cells": [0, 1]}}, "maps": {}}, "SSeqCpp's Adams.json"),
        (MOORE | {"cofiber": {"s": 1}}, "'cofiber'.*'t'"),
        (MOORE | {"generic": True}, "'generic' is not supported"),
        (MOORE | {"p": None}, "'p' is missing"),
        (MOORE | {"type": "free"}, "type must be one of"),
        (MOORE | {"milnor_relations": []}, "'milnor_relations' is not supported"),
        (MOORE | {"gens": []}, "map names to degrees"),
        (MOORE | {"gens": {"x0": 0, "x1": 1.0}}, "degree of 'x1' must be an integer"),
        (MOORE | {"gens": {"x0": 0, "x1": 10**9}}, "degree of 'x1' must be from"),
        (MOORE | {"gens": {"x0": 0, "x1": 512}}, "may span 511 degrees"),
        (MOORE | {"actions": ["Sq1 x0 = y"]}, "'Sq1 x0 = y': unknown generator or operation 'y'"),
        (MOORE | {"actions": ["Sq2 x0 = x1"]}, "degree 2, but x1 has degree 1"),
        (MOORE | {"actions": ["Sq1 x0"]}, "expected one operation"),
        (MOORE | {"actions": ["Sq1 x0 ="]}, "lacks its generator"),
        (MOORE | {"actions": [1]}, "list of texts"),
        (
            MOORE | {"gens": {"a": 0, "b": 2, "c": 4}, "actions": ["Sq2 a = b", "Sq2 b = c"]},
            r"relation .*Sq\(2\) Sq\(2\).* takes a to c",
        ),
        (MOORE | {"gens": {"a": 0, "b": 3}, "actions": ["Sq3 a = b"]}, r"Sq\(3\) is no generator"),
        (MOORE | {"profile": {"p_part": [0]}}, r"Sq\(1\) does not lie in"),
        (MOORE | {"profile": {"p_part": [2], "truncated": True}}, "not closed under products"),
        (MOORE | {"profile": {"truncated": "false"}}, "true or false"),
        (PRESENTED | {"adem_relations": ["Sq1 x + Sq2 x"]}, "need one degree"),
        (PRESENTED | {"adem_relations": ["Sq1 x"], "milnor_relations": []}, "different modules"),
        (PROJECTIVE | {"max": 0}, "top cell must be from 1"),
        (PROJECTIVE | {"clear_bottom": True}, r"lies in A\(2\)"),
        ('{"p": 2, "gens": {"x": 0, "x": 1}}', "'x' is given twice"),
        ('{"p": 2,', "not valid JSON"),
        ("[]", "object with keys"),
    ],
)
def test_bad_files_name_their_cause(fields, message, tmp_path):
    (path := tmp_path / "bad.json").write_text(
        fields if isinstance(fields, str) else json.dumps(fields)
    )
    with pytest.raises(ValueError, match=f"bad.json.*{message}"):
        ext.load_module(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ext.projective_space().dual(), "top degree"),
        (lambda: ext.sphere().tensor(ext.sphere(A(1))), r"\.over"),
        (lambda: ext.sphere(A(1)).over(A(2)), "does not lie in"),
    ],
)
def test_impossible_constructions(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_direct_sums():
    parts = [ext.cell_module(*C2), ext.sphere().shift(3), ext.projective_space(2)]
    assert chart_of(sum(parts)) == sum(
        (collections.Counter(chart_of(x)) for x in parts), collections.Counter()
    )
    assert chart_of(ext.cell_module({})) == {}


def test_a_cell_module_may_span_all_degrees():
    module = ext.cell_module({"x": 0, "y": 256, "z": 511}, ["Sq256 x = y"])
    assert module._action_of((256,), 0).any() and not module._action_of((255,), 256).any()
    assert chart_of(module) == chart_of(ext.sphere())


def cofiber(s, t, module=MOORE | {"gens": {"x0": 0}, "actions": []}):
    return ext.load_module(module | {"cofiber": {"s": s, "t": t, "idx": 0}})


@pytest.mark.parametrize("i", range(3))
def test_the_cofiber_of_h_i_is_a_module(i):
    cone = ext.cell_module({"x": 0, "y": 2**i}, [f"Sq{2**i} x = y"])
    assert chart_of(cofiber(1, 2**i), 20) == chart_of(cone, 20)


def test_a_cofiber_has_a_cokernel_and_a_kernel(tmp_path):
    sphere, own = ext.resolve(ext.sphere(), 21, 10), ext.resolve(cofiber(2, 4), 5, 3)
    own.save(tmp_path / "cofiber.zip")
    own, square = ext.load(tmp_path / "cofiber.zip").extend(20, 8), sphere.lookup("h1^2")
    assert differentials(own) == differentials(ext.resolve(own.module, 20, 8))
    for n, s in itertools.product(range(21), range(2, 9)):
        into, onward = (
            sphere.product_matrix(square, *at) for at in [(n - 2, s - 2), (n - 3, s - 1)]
        )
        assert own.dimension(n, s) == into.shape[1] - rank(into) + len(onward) - rank(onward)
    (bottom,) = own.basis(0, 0)
    assert sphere.h(1) * bottom and not square * bottom
    for name, call in [("d2", lambda: own.d2(0, 0)), ("a dual", own.module.dual)]:
        with pytest.raises(ValueError, match=f"{name} cannot be computed.*'cofiber'"):
            call()
    with pytest.raises(ValueError, match="has 0 classes"):
        ext.resolve(cofiber(2, 3), 4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ext.cell_module(*JOKER).tensor(ext.cell_module(*C2).dual()).over(A(1)),
        lambda: ext.presented_module({"x": 0, "y": 2}, ["Sq1 x", "Sq2 x = y"]).shift(-4),
        lambda: ext.projective_space(-3),
        lambda: cofiber(4, 12, MOORE).shift(2),
    ],
)
def test_a_saved_module_loads(make, tmp_path):
    ext.save_module(module := make(), path := tmp_path / "module.json")
    assert chart_of(ext.load_module(path)) == chart_of(module) != {}


def test_bruners_format(tmp_path):
    (path := tmp_path / "Moore").write_text(
        "\n 2\n\n0\t1\n0 1  1 1\n\n", "utf-8-sig", newline="\r\n"
    )
    assert ext.load_module(path) == ext.cell_module(*C2) and ext.load_module(path).name == "Moore"
    for text, message in [
        ("2 0 1 0 1 1", "ends within"),
        ("2 0 1 0 1 1 2", "from 0 to 1"),
        ("2 0 1 0 1 1 x", "only whole numbers"),
        ("3 0 2 3 0 2 1 1 1 1 1 2", r"Sq\^3 of cell 0 is left out"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            ext.load_module(path)


def test_reference_bruner_modules(reference):
    folder, moore = reference("steenrod/secondary/bruner_modules"), ext.cell_module(*C2)
    eta = ext.cell_module({"x": 0, "y": 2}, ["Sq2 x = y"])
    expected = {
        "cofib2": moore,
        "cofibe": eta,
        "smod2-smash-smod2": moore.tensor(moore),
        "cp2-smash-rp2": moore.tensor(eta),
        "sq3sq4": ext.cell_module({"a": 0, "b": 4, "c": 6, "d": 7}, "Sq4 a=b\nSq2 b=c\nSq1 c=d"),
    }
    for name, module in expected.items():
        loaded = ext.load_module(folder / name)
        assert chart_of(loaded.shift(-loaded.bottom)) == chart_of(module), name


@pytest.mark.parametrize("name", ["resolve-C2v14", "ext_m_n-C2-C2"])
def test_reference_text_charts(name, reference):
    moore, is_cofiber = ext.cell_module(*C2), name == "resolve-C2v14"
    own = (
        resolved(reference, "C2v14", 30, 15)
        if is_cofiber
        else ext.resolve(moore.tensor(moore.dual()), 30, 15)
    )
    rows = [x for x in reference(f"steenrod/secondary/sseq_outputs/{name}.txt")[1:] if x]
    expected = {
        (k + own.module.bottom, s): " ·:∴".index(mark)
        for s, row in enumerate(reversed(rows))
        for k, mark in enumerate(row[::2])
        if mark != " "
    }
    assert {
        at: x for at, x in own.dimensions().items() if not is_cofiber or sum(at) <= 30
    } == expected


def test_reference_modules(reference):
    paths = reference("steenrod/modules").glob("*.json")
    charts = {path.stem: chart_of(ext.load_module(path)) for path in paths}
    assert all(charts.values())
    assert charts["A-mod-Sq1-Sq2"] == charts["ko"]
    assert charts["A-mod-Sq1-Sq2-Sq4"] == charts["tmf2"]
