import json
import math

import pytest

from jaxalg import ext
from jaxalg.steenrod import A, Subalgebra
from tests.ext.checks import C2, JOKER, TOGETHER, chart_of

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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files(encoding, tmp_path):
    path = tmp_path / "Moore.json"
    path.write_text(json.dumps(MOORE | {"shift": -1}, indent=2) + "\n\n", encoding, newline="\r\n")
    assert ext.load_module(path) == ext.cell_module(*C2).shift(-1)
    assert ext.load_module(str(path)).name == "Moore"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (MOORE | {"p": 3}, "only the prime 2"),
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


def test_reference_modules(reference):
    refused = {"C3": "prime 2"}
    charts = {}
    for path in reference("steenrod/modules").glob("*.json"):
        if path.stem in refused:
            with pytest.raises(ValueError, match=refused[path.stem]):
                ext.load_module(path)
        else:
            charts[path.stem] = chart_of(ext.load_module(path))
    assert all(charts.values())
    assert charts["A-mod-Sq1-Sq2"] == charts["ko"]
    assert charts["A-mod-Sq1-Sq2-Sq4"] == charts["tmf2"]
