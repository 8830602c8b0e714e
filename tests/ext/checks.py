import ast
import re

import numpy as np
import pytest

from jaxalg import ext
from tests import oracles

# One worker takes the tests of each backend, which share a few compilations.
TOGETHER = pytest.mark.xdist_group("ext")

C2 = {"x0": 0, "x1": 1}, ["Sq1 x0 = x1"]
JOKER = {f"x{k}": k for k in range(5)}, "Sq1 x0=x1\nSq2 x0=x2\nSq2 x1=x3\nSq2 x2=x4\nSq1 x3=x4"


def differentials(resolution):
    """All that a resolution holds, as plain values."""
    return {
        (*at, k): {key: x.terms() for key, x in resolution.differential(*at, k).items()}
        for at, size in resolution.dimensions().items()
        for k in range(size)
    }


def chart_of(module, stem=14, filtration=8, **options):
    return ext.resolve(module, stem, filtration, **options).dimensions()


def homotopies(resolution):
    """All the work on d2."""
    return [[x.tobytes() for x in h.values] for h in resolution._state.homotopy]


def classes(resolution, stem, filtration):
    """The basis of a range."""
    bidegrees = [(n, s) for n, s in resolution.dimensions() if n <= stem and s <= filtration]
    return [x for at in bidegrees for x in resolution.basis(*at)]


def rank(matrix):
    return len(matrix) - len(oracles.left_null_space(matrix))


def read_table(path):
    """The last column of a CSV, by the others."""
    return {tuple(key): x for *key, x in np.loadtxt(path, int, delimiter=",", skiprows=1).tolist()}


def cone(degree):
    """The cofiber of h_i."""
    return ext.cell_module({"x": 0, "y": degree}, [f"Sq{degree} x = y"])


def outputs(reference, name):
    """Each line as a stem, a filtration, an index or coefficients, and the coefficients found."""
    lines = reference(f"steenrod/secondary/sseq_outputs/{name}.txt")[1:]
    found = [re.search(r"x_(\(.*\))>? = (\[.*?\])", line).groups() for line in lines if line]
    assert found
    return [(*ast.literal_eval(at), ast.literal_eval(image)) for at, image in found]


def resolved(reference, name, stem, filtration, cap=()):
    module = ext.load_module(reference(f"steenrod/modules/{name}.json"))
    return ext.resolve(module, stem, filtration, max_profile=cap)


def assert_rows(matrix, expected):
    assert [matrix(stem, s)[k].tolist() for stem, s, k, _ in expected] == [x[3] for x in expected]
