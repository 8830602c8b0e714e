"""`python -m jaxalg ext`."""

import argparse
import sys
from pathlib import Path
from typing import BinaryIO

from jaxalg._files import can_replace, replacing
from jaxalg.ext._modules.cells import sphere
from jaxalg.ext._modules.files import load_module
from jaxalg.ext._output.chart import require_matplotlib
from jaxalg.ext._resolution import Resolution, checked_range, resolve


def _profile(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.strip("()[] ").replace(",", " ").split()))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 2,1, not {text!r}") from None


def _output(text: str) -> Path:
    """Checked at once, so that no run is lost at its end."""
    path = Path(text)
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in a folder that exists")
    if not can_replace(path):
        raise argparse.ArgumentTypeError(f"{text} cannot be written: check it and its folder")
    return path


def _picture(text: str) -> Path:
    try:
        require_matplotlib()
    except ImportError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{text} must end in .png, .svg or .pdf")
    return _output(text)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("module", metavar="MODULE", help="a module file in the format of sseq, or 'sphere'")
    add("--stem", type=int, required=True, metavar="N", help="the last stem")
    add("--filtration", type=int, metavar="S", help="by default a little over half the stems")
    add(
        "--max-profile",
        type=_profile,
        metavar="P",
        help="such as 2,1; 0 for the ordinary algorithm",
    )
    add("--csv", type=_output, metavar="FILE", help="also write the table here")
    add("--chart", type=_picture, metavar="FILE", help="draw the chart, as .png, .svg or .pdf")
    add("--checkpoint", type=_output, metavar="FILE", help="resume from here, and save each minute")


def run(options: argparse.Namespace) -> None:
    files = [
        x.resolve()
        for x in (Path(options.module), options.csv, options.chart, options.checkpoint)
        if x
    ]
    try:
        if len(set(files)) < len(files):
            raise ValueError("the module and each output need their own files")
        module = (
            sphere() if options.module.lower() in ("sphere", "s_2") else load_module(options.module)
        )
        stem, filtration = checked_range(module, options.stem, options.filtration)
        resolution = resolve(
            module, stem, filtration, max_profile=options.max_profile, checkpoint=options.checkpoint
        )
    except (OSError, ValueError, MemoryError) as error:
        sys.exit(f"error: {error}")
    _report(resolution, stem, filtration, options)


def _report(
    resolution: Resolution, stem: int, filtration: int, options: argparse.Namespace
) -> None:
    """No output that fails costs another, or the table."""
    dimensions = resolution.dimensions().items()
    table = [
        ("stem", "s", "dim"),
        *((n, s, k) for (n, s), k in dimensions if n <= stem and s <= filtration),
    ]

    def write_csv(file: BinaryIO) -> None:
        file.write("".join("{},{},{}\n".format(*row) for row in table).encode())

    def write_chart(file: BinaryIO) -> None:
        ax = resolution.chart(stems=(resolution.module.bottom, stem), filtration=filtration)
        ax.figure.savefig(file, format=options.chart.suffix[1:].lower(), dpi=150)

    errors = []
    try:
        for path, write in (options.csv, write_csv), (options.chart, write_chart):
            try:
                if path:
                    with replacing(path) as file:
                        write(file)
            except (OSError, ValueError, MemoryError) as error:
                errors.append(f"error: {path} was not written: {error}")
    finally:
        print("\n".join("{:>5} {:>4} {:>4}".format(*row) for row in table))
    if errors:
        sys.exit("\n".join(errors))
