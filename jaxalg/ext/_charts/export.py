"""Charts as files: pictures, SeqSee's JSON, and TikZ."""

import html
import json
import os
from pathlib import Path

from jaxalg._files import replacing
from jaxalg.ext._charts.chart import draw, figure_options, require_matplotlib
from jaxalg.ext._charts.page import ARROW, Dot, Page
from jaxalg.ext._charts.tex import as_tex

PICTURES = ".png", ".svg", ".pdf"


def checked_path(name: str | os.PathLike[str]) -> Path:
    path = Path(name)
    if path.suffix.lower() in PICTURES:
        require_matplotlib()
    elif path.suffix.lower() not in (".json", ".tex"):
        raise ValueError(f"{name} must end in .png, .svg, .pdf, .tex or .json")
    return path


def export(path: Path, page: Page) -> None:
    ending = path.suffix.lower()
    with replacing(path) as file:
        if ending in PICTURES:
            from matplotlib.figure import Figure

            ax = draw(page, Figure(**figure_options(page)).subplots())
            ax.figure.savefig(file, format=ending[1:], dpi=150)
        else:
            file.write((_tikz if ending == ".tex" else _seqsee)(page).encode())


def _seqsee(page: Page) -> str:
    """SeqSee copies texts into HTML, and reads a label, or a title between dollars, as TeX."""

    def escaped(text: str) -> str:
        return (
            text if text.isascii() and text.isalnum() else html.escape(rf"\text{{{as_tex(text)}}}")
        )

    def key(dot: Dot) -> str:
        return "{}_{}_{}".format(*dot)

    nodes = {
        key(dot): {"x": dot.stem, "y": dot.s, "position": round(1000 * (spot.x - dot.stem))}
        | ({"label": escaped(page.labels[dot])} if dot in page.labels else {})
        for dot, spot in page.dots.items()
    }
    edges = [
        {"source": key(source), "target": key(target), "attributes": [kind]}
        for kind, lines in page.lines.items()
        for source, target in lines
        if page.shows(source) and page.shows(target)
    ]
    arrow = {
        "offset": {"x": 0, "y": ARROW},
        "attributes": [page.tower_kind, {"arrowTip": "simple"}],
    }
    header = {
        "metadata": {
            "htmltitle": html.escape(page.title),
            "displaytitle": f"${escaped(page.title)}$",
        },
        "chart": {
            "width": {"min": page.stems[0], "max": page.stems[-1]},
            "height": {"min": 0, "max": page.top},
        },
        "aliases": {"attributes": {kind: [{"color": page.colours[kind]}] for kind in page.lines}},
    }
    towers = [{"source": key(dot)} | arrow for dot in page.towers]
    return json.dumps({"header": header, "nodes": nodes, "edges": [*edges, *towers]}, indent=1)


def _tikz(page: Page) -> str:
    """A picture to input, which needs only the package tikz. The first stem lies at x = 0."""
    first, right, top = page.stems[0], len(page.stems) - 0.5, page.top + 0.5
    at = {dot: f"({x - first:.3f},{y:.3f})" for dot, (x, y, _) in page.spots.items()}
    frame = f"(-0.5,-0.5) rectangle ({right},{top})"

    out = [r"\begin{tikzpicture}[x=5mm, y=5mm, font=\tiny]"]
    out += [
        rf"\definecolor{{{kind}}}{{HTML}}{{{page.colours[kind][1:].upper()}}}"
        for kind in page.lines
    ]
    out += [rf"\node[above, font=\small] at ({right / 2},{top}) {{{as_tex(page.title)}}};"]
    for x, n in ((x, n) for x, n in enumerate(page.stems) if n % 4 == 0):
        out += [rf"\draw[black!10] ({x},{top}) -- ({x},-0.5) node[below, black] {{{n}}};"]
    for s in range(0, page.top + 1, 4):
        out += [rf"\draw[black!10] ({right},{s}) -- (-0.5,{s}) node[left, black] {{{s}}};"]
    for s, stems in page.unknown.items():
        corner = f"({stems[0] - first - 0.5},{s - 0.5})"
        out += [rf"\fill[black!15] {corner} rectangle +({len(stems)},1);"]

    out += [rf"\draw {frame};", r"\begin{scope}", rf"\clip {frame};"]
    for kind, lines in page.lines.items():
        out += [rf"\draw[{kind}] {at[source]} -- {at[target]};" for source, target in lines]
    out += [r"\end{scope}"]
    out += [rf"\draw[{page.tower_kind}, ->] {at[dot]} -- +(0,{ARROW});" for dot in page.towers]
    out += [rf"\fill {at[dot]} circle ({spot.radius:.3f});" for dot, spot in page.dots.items()]
    for dot, name in page.labels.items():
        out += [rf"\node[below, inner sep=2pt] at {at[dot]} {{{as_tex(name)}}};"]
    return "\n".join([*out, r"\end{tikzpicture}", ""])
