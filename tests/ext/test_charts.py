"""Names, and the charts that show them."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest

from jaxalg import ext
from jaxalg.steenrod import A
from tests.ext.checks import C2, TOGETHER

pytestmark = [TOGETHER, pytest.mark.exhaustive]

AWKWARD = r'<b>"50%" $x_{1^\ & #'


@pytest.fixture(scope="module")
def sphere():
    return ext.resolve(ext.sphere(), 32, 18, d2=True)


def test_names_are_looked_up_as_people_write_them(sphere):
    assert {sphere.lookup(x) for x in ("P^2h1", "P2h1", " P^{2} h_1 ")} == set(sphere.basis(17, 9))
    assert sphere.lookup("h_0^{2} * h2") == sphere.h(1) ** 3 and sphere.lookup("1") == 1
    assert sphere.lookup("n") and not sphere.h(0) * sphere.lookup("n")
    for name, message in ("f0", "no class has the name 'f0'"), ("", "no class"), ("w", "not comp"):
        with pytest.raises(ValueError, match=message):
            sphere.lookup(name)
    with pytest.raises(ValueError, match=r"names are: h0, h1$"):
        ext.resolve(ext.sphere(A(1)), 9).lookup("c0")


def test_a_class_knows_its_name(sphere):
    texts = ["1", "h0^12", "d0", "h0 h3^2", "h1^2 d0", "h0^7 h4", "h1 Pc0", "d0^2"]
    assert [sphere.lookup(x).name for x in texts] == texts
    assert sphere.lookup("h0 h1").name == "0"
    pretty = pytest.importorskip("IPython.lib.pretty").pretty
    nameless = ext.resolve(ext.sphere(A(1)), 4).basis(4, 3)[0]
    assert nameless.name is None
    shown = [sphere.lookup("d0"), sphere.lookup("d0^2"), nameless]
    assert (pretty(shown), repr(shown[0])) == ("[d0, d0^2, x(4, 3, 0)]", "x(14, 4, 0)")


def test_own_names_come_first_and_are_saved(tmp_path):
    own = ext.resolve(ext.sphere(), 3)
    own.name(own.h(0), "eta")
    own.name(own.h(1), " eta ")
    own.save(tmp_path / "named.zip")
    loaded = ext.load(tmp_path / "named.zip")
    assert (loaded.h(0).name, loaded.lookup("h1^2").name) == ("h0", "h1 eta")
    for x, name in (own.h(0), " "), (own.h(0), "a\nb"), (own.lookup("h0 h1"), "zero"):
        with pytest.raises(ValueError, match="name"):
            own.name(x, name)


def test_reference_names(reference):
    with (reference("steenrod/secondary") / "chart_names_E2.csv").open() as file:
        rows = {row["name"].replace(" ", ""): row for row in csv.DictReader(file)}
    rows |= {"t": rows["T"], "w": rows["Dh1g"]}
    names = ext.resolve(ext.sphere(), 54, 28).names()
    assert len(names) == 68
    for name, x in names.items():
        assert (x.stem, x.s) == (int(rows[name]["stem"]), int(rows[name]["Adams filtration"]))
        is_alone = len(x.coefficients) == 1
        assert is_alone or (len(x.coefficients) == 2 and not rows[name]["h0target"]), name


def test_chart(pyplot):
    module = ext.sphere().named(r"$\broken{$")
    ax = ext.resolve(module, 3, 3).extend(4, 1).chart()
    ax.figure.canvas.draw()
    *lines, dots = ax.collections
    assert len(dots.get_offsets()) == 9
    starts = [sorted(tuple(x[0]) for x in kind.get_segments()) for kind in lines]
    assert starts[1:] == [[(0, 0), (1, 1), (2, 2)], [(0, 0), (0, 1), (0, 2)]]
    assert starts[0] == [(0, 0), (0, 1), (0, 2), (3, 1), (3, 2)]
    assert [patch.get_xy() for patch in ax.patches] == [(3.5, 1.5), (3.5, 2.5)]
    assert module.name in ax.get_title()


def test_d2_and_e3_are_drawn(sphere, pyplot):
    window = {"stems": (14, 16), "filtration": 4}
    e2, e3 = sphere.chart(d2=True, **window), sphere.chart(page=3, **window)
    ends = sorted(x.round().tolist() for x in e2.collections[3].get_segments())
    assert ends == [[[15, 1], [14, 3]]]
    assert [len(ax.collections[-1].get_offsets()) for ax in (e2, e3)] == [8, 6]
    assert [[x.get_text() for x in ax.texts] for ax in (e2, e3)] == [["d0", "h4"], ["d0"]]
    assert not sphere.chart(labels=False).texts and not sphere.chart(page=3).patches
    assert sphere.chart(page=3, stems=(30, 33)).patches


def test_only_infinite_towers_get_arrows(sphere, pyplot):
    def arrows(resolution, **options):
        return [line.get_xdata()[0] for line in resolution.chart(**options).lines]

    assert arrows(sphere) == arrows(sphere, filtration=5) == arrows(sphere, page=3) == [0]
    assert arrows(ext.resolve(ext.cell_module(*C2), 9)) == []
    tmf = ext.resolve(ext.sphere(A(2)), 25)
    assert arrows(tmf) == pytest.approx([0, 8, 12, 16, 20, 23.85, 24.15])


def test_parallel_towers_stay_apart(pyplot):
    ax = ext.resolve(sum([ext.sphere()] * 7), 0, 4).chart()
    segments = ax.collections[0].get_segments()
    assert len(segments) == 28 and all(low[0] == high[0] for low, high in segments)
    assert len({low[0] for low, _ in segments}) == 7


def test_names_stay_text(tmp_path, pyplot):
    own = ext.resolve(ext.sphere().named(AWKWARD), 3, 3)
    own.name(own.h(1), AWKWARD)
    for ending in "json", "tex", "PNG":
        own.save_chart(tmp_path / f"chart.{ending}")
    assert AWKWARD in [x.get_text() for x in own.chart().texts]
    tex = r'\textless{}b\textgreater{}"50\%" \$x\_\{1\textasciicircum{}\textbackslash{} \& \#'
    assert (tmp_path / "chart.tex").read_text().count(tex) == 2
    label = json.loads((tmp_path / "chart.json").read_text())["nodes"]["1_1_0"]["label"]
    assert label == rf"\text{{{tex}}}".replace("&", "&amp;").replace('"', "&quot;")


@pytest.mark.parametrize(
    ("name", "tex"),
    [
        ("Cη ∧ Λ₂", r"C$\eta$ $\wedge$ $\Lambda$$_{2}$"),
        ("a\x1b[1m\nb\ud800", r"a\textbackslash{}x1b[1m b\textbackslash{}ud800"),
        ("Poincaré ℝP²", r"Poincar\'{e} RP$^{2}$"),  # noqa: RUF001
        ("Ж", "[U+0416]"),
    ],
)
def test_any_name_makes_a_well_formed_chart(name, tex, tmp_path, pyplot):
    own = ext.resolve(ext.sphere().named(name), 1, 1)
    for ending in "tex", "svg":
        own.save_chart(tmp_path / f"chart.{ending}")
    assert f"Ext of {tex}" in (tmp_path / "chart.tex").read_text("ascii")
    assert ElementTree.parse(tmp_path / "chart.svg").getroot().tag.endswith("svg")
    assert repr(own).isprintable() and repr(own.module).isprintable()


def test_exports_hold_the_chart(sphere, tmp_path, pyplot):
    *lines, dots = sphere.chart(d2=True, stems=(0, 12)).collections
    counts = len(dots.get_offsets()), sum(len(x.get_segments()) for x in lines)
    for ending in "json", "tex":
        sphere.save_chart(tmp_path / f"chart.{ending}", d2=True, stems=(0, 12))
    tex, chart = (
        (tmp_path / "chart.tex").read_text(),
        json.loads((tmp_path / "chart.json").read_text()),
    )
    assert (tex.count("circle"), len(re.findall(r"draw\[[hd]\d\]", tex))) == counts
    inside = [x for x in chart["edges"] if "target" in x]
    assert len(chart["nodes"]) == counts[0] and len(inside) == counts[1] - 2  # which leave it
    assert {x[end] for x in inside for end in ("source", "target")} == set(chart["nodes"])


def test_reference_schema(sphere, reference, tmp_path):
    sphere.save_chart(path := tmp_path / "chart.json", d2=True)
    schema = reference("steenrod/secondary/seqsee_schema.json")
    pytest.importorskip("jsonschema").Draft7Validator(schema).validate(json.loads(path.read_text()))
