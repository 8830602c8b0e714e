import pytest

from jaxalg import ext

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
