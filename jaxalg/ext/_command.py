"""`python -m jaxalg ext`."""

import argparse
import ast
import codecs
import csv
import functools
import re
import sys
from collections.abc import Callable
from pathlib import Path

from jaxalg._files import can_replace, replacing
from jaxalg.ext._charts.export import checked_path
from jaxalg.ext._growth import checked_range
from jaxalg.ext._modules.cells import sphere
from jaxalg.ext._modules.files import load_module
from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.span import rank
from jaxalg.ext._resolution import Resolution
from jaxalg.ext._resolve import resolve
from jaxalg.ext._state import Generator
from jaxalg.ext._storage.saving import SaveError


def _profile(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.strip("()[] ").replace(",", " ").split()))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 2,1, not {text!r}") from None


def _homotopy(text: str) -> dict[Generator, str]:
    """As an error lists it, or as `choose_homotopy` takes it."""
    if (entries := text.strip("{} ")).lower() in ("zero", "0"):
        return {}
    try:
        images = ast.literal_eval(f"{{{entries}}}").items()
        return {(int(stem), s, index): str(x) for (stem, s, index), x in images}
    except (AttributeError, SyntaxError, TypeError, ValueError):
        raise argparse.ArgumentTypeError(
            f"""expected zero, or images such as "(2, 2, 0): 'x3'", not {text!r}"""
        ) from None


def _output(text: str) -> Path:
    """Checked at once, so that no run is lost at its end."""
    path = Path(text)
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in a folder that exists")
    if not can_replace(path):
        raise argparse.ArgumentTypeError(f"{text} cannot be written: check it and its folder")
    return path


def _chart(text: str) -> Path:
    try:
        checked_path(text)
    except (ImportError, ValueError) as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return _output(text)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Output paths are checked before the work. If a file cannot be written all the same, the "
        "table is still printed, and the exit status is not zero."
    )
    add = parser.add_argument
    add("module", metavar="MODULE", help="a module file of sseq or of Bruner, or 'sphere'")
    add("--prime", type=int, metavar="P", help="that of the sphere, by default 2")
    add("--stem", type=int, required=True, metavar="N", help="the last stem")
    add("--filtration", type=int, metavar="S", help="by default up to the vanishing line")
    add(
        "--max-profile",
        type=_profile,
        metavar="P",
        help="such as 2,1; 0 for the ordinary algorithm",
    )
    add("--csv", type=_output, metavar="FILE", help="also write the table here")
    add("--chart", type=_chart, metavar="FILE", help="as .png, .svg, .pdf, .tex or SeqSee's .json")
    add("--d2", action="store_true", help="add d2 and E3 to the table, and draw FILE_E3 too")
    add(
        "--homotopy",
        type=_homotopy,
        metavar="IMAGES",
        help="""where the module does not decide d2: zero, or such as "(2, 2, 0): 'x3'\"""",
    )
    add("--checkpoint", type=_output, metavar="FILE", help="resume from here, and save each minute")


def _charts(options: argparse.Namespace) -> dict[Path, int]:
    """The page for each file."""
    if not (path := options.chart):
        return {}
    return {path: 2} | ({path.with_stem(f"{path.stem}_E3"): 3} if options.d2 else {})


def _module(text: str, prime: int | None) -> Module:
    if not (match := re.fullmatch(r"sphere|s_(\d+)", text, re.IGNORECASE)):
        module = load_module(text)
    else:
        module = sphere(prime=int(match[1]) if match[1] else prime)
    if prime not in (None, module.prime):
        raise ValueError(f"{text} is at the prime {module.prime}, not {prime}")
    return module


def _begin(module: Module, options: argparse.Namespace) -> Resolution:
    """Just enough to hold the choice of a homotopy, which comes before any checkpoint."""
    if (images := options.homotopy) is None:
        return resolve(module, module.bottom, 0, max_profile=options.max_profile)
    last = max([module.bottom, *(stem for stem, _, _ in images)])
    return resolve(module, last, 2, max_profile=options.max_profile).choose_homotopy(images)


def run(options: argparse.Namespace) -> None:
    errors = []
    try:
        charts = [_output(str(path)) for path in _charts(options)]
        paths = Path(options.module), options.csv, options.checkpoint, *charts
        files = [path.resolve() for path in paths if path]
        if len(set(files)) < len(files):
            raise ValueError("the module and each output need their own files")
        module = _module(options.module, options.prime)
        stem, filtration = checked_range(module, options.stem, options.filtration)
        resolution = _begin(module, options)
        resolution.extend(stem, filtration, d2=options.d2, checkpoint=options.checkpoint)
    except SaveError as error:
        errors.append(f"error: {error}")
    except (OSError, TypeError, ValueError, MemoryError, argparse.ArgumentTypeError) as error:
        sys.exit(f"error: {error}")
    if errors := errors + _report(resolution, stem, filtration, options):
        sys.exit("\n".join(errors))


def _table(resolution: Resolution, stem: int, filtration: int, d2: bool) -> list[list[object]]:
    e3 = resolution.e3_dimensions(stem, filtration) if d2 else {}
    table: list[list[object]] = [["stem", "s", "dim", *(["d2_rank", "e3_dim"] if d2 else [])]]
    for (n, s), size in resolution.dimensions().items():
        if n <= stem and s <= filtration:
            table.append(
                [n, s, size, *([rank(resolution.d2(n, s)), e3.get((n, s), 0)] if d2 else [])]
            )
    return table


def _report(
    resolution: Resolution, stem: int, filtration: int, options: argparse.Namespace
) -> list[str]:
    """Returns the errors. No output that fails costs another, or the table."""
    table = _table(resolution, stem, filtration, options.d2)

    def write_csv(path: Path) -> None:
        with replacing(path) as file:
            csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n").writerows(table)

    def write_chart(page: int, path: Path) -> None:
        stems, d2 = (resolution.module.bottom, stem), options.d2 and page == 2
        resolution.save_chart(path, stems=stems, filtration=filtration, page=page, d2=d2)

    writers: dict[Path, Callable[[Path], None]] = {options.csv: write_csv} if options.csv else {}
    writers |= {path: functools.partial(write_chart, k) for path, k in _charts(options).items()}
    errors = []
    try:
        for path, write in writers.items():
            try:
                write(path)
            except (OSError, ValueError, MemoryError) as error:
                errors.append(f"error: {path} was not written: {error}")
    finally:
        widths = 5, 4, 4, 7, 6
        print("\n".join(" ".join(map(str.rjust, map(str, row), widths)) for row in table))
    return errors
