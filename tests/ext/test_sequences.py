"""Truncations, kernels, cokernels and cofibers, and the long exact sequences that they give."""

import pickle

import numpy as np
import pytest

from jaxalg import ext
from jaxalg.ext._modules.span import rank
from jaxalg.steenrod import A
from tests.ext.checks import C2, JOKER, TOGETHER, chart_of

pytestmark = TOGETHER
STEM, TOP = 22, 4


def onto_a_skeleton(module, top):
    skeleton = module.truncated(top=top)
    names = [x for d in range(skeleton.bottom, top + 1) for x in skeleton.basis(d)]
    return ext.module_map(module, skeleton, {x: x for x in names})


def twisted_diagonal():
    """Its kernel and its cokernel have sums, and coefficients other than 1."""
    moore = ext.cell_module({"x": 0, "y": 1}, "b x = y", prime=3)
    return ext.module_map(
        moore.shift(4), moore.tensor(moore), {"x": "2 x.y + y.x - 2 y.x - x.y"}, degree=-3
    )


def with_its_kernel(g):
    return g.inclusion(), g


def with_its_cokernel(f):
    return f, f.projection()


def off_a_free_module():
    free = ext.presented_module({"x": 0}, algebra=A(1, prime=3))
    return ext.module_map(free, ext.sphere(free.algebra), {"x": "2 x0"})


SEQUENCES = {
    "RP": lambda: with_its_kernel(onto_a_skeleton(ext.projective_space(1, None), 4)),
    "Joker": lambda: with_its_kernel(onto_a_skeleton(ext.cell_module(*JOKER), 1)),
    "CP at 3": lambda: with_its_kernel(
        onto_a_skeleton(ext.complex_projective_space(-2, 7, prime=3), 3)
    ),
    "diagonal": lambda: with_its_cokernel(twisted_diagonal()),
    "free": lambda: with_its_kernel(off_a_free_module()),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_the_long_sequence_is_exact(name):
    f, g = SEQUENCES[name]()
    sub, middle, quotient = (
        ext.resolve(x, STEM + 9, TOP + 2) for x in (f.source, f.target, g.target)
    )
    delta, prime = ext.connecting_map(f, g, sub, quotient), f.source.prime
    maps = (
        ext.induced(g, middle, quotient),
        ext.induced(f, sub, middle),
        pickle.loads(pickle.dumps(delta)),
    )
    for one, other in zip(maps, [*maps[1:], maps[0]], strict=True):
        for stem, s in (at for at in one.codomain.dimensions() if at[0] <= STEM and at[1] <= TOP):
            n, k = np.subtract((stem, s), one.bidegree).tolist()
            second = other.matrix(stem, s).astype(int)
            first = one.matrix(n, k) if k >= 0 else np.zeros((0, len(second)), np.uint8)
            assert not (first @ second % prime).any()
            assert rank(first, prime) + rank(second % prime, prime) == len(second), (stem, s)
    assert name == "diagonal" or any(
        delta.matrix(*at).any() for at in sub.dimensions() if at[0] < 16 and at[1] < 2
    )


def test_a_sequence_that_is_not_exact_is_refused():
    f, g = SEQUENCES["Joker"]()
    sub, quotient = (ext.resolve(x, 5, 2) for x in (f.source, g.target))
    for first, second, message in [
        (ext.module_map(f.source, f.target, {}), g, "not injective in degree 2"),
        (f, ext.module_map(g.source, g.target, {}), "not onto in degree 0"),
        (f, onto_a_skeleton(g.source, 0), "not the second's kernel in degree 1"),
        (g, f, "must start where the first ends"),
    ]:
        with pytest.raises(ValueError, match=message):
            ext.connecting_map(first, second, sub, quotient)
    with pytest.raises(ValueError, match="sub must resolve the source of f"):
        ext.connecting_map(f, g, quotient, sub)


def test_an_infinite_sequence_is_checked_as_far_as_it_is_used():
    space = ext.projective_space(1, None, algebra=A(0))
    short = space.truncated(top=80).direct_sum(space.truncated(99))
    f = ext.module_map(ext.cell_module({}, algebra=A(0)), short, {})
    g = ext.module_map(short, space, {f"L.x{k}": f"x{k}" for k in range(1, 20)})
    with pytest.raises(ValueError, match="not onto"):
        ext.connecting_map(f, g, *(ext.resolve(x, 3, 1) for x in (f.source, space)))


def test_truncations_of_projective_spaces_are_projective_spaces():
    space = ext.projective_space(-3, None)
    assert chart_of(space.truncated(2, 9)) == chart_of(ext.projective_space(2, 9))
    assert chart_of(space.truncated(5)) == chart_of(onto_a_skeleton(space, 4).kernel())
    with pytest.raises(ValueError, match="no degree from 5 to 4"):
        space.truncated(5, 4)


@pytest.mark.parametrize("bottom", [-9, 1])
def test_complex_projective_space_at_2_doubles_the_real_one(bottom):
    real, doubled = ext.projective_space(bottom, 12), ext.complex_projective_space(bottom, 12)
    for low in range(bottom, 12):
        for n in range(1, 13 - low):
            for r in A().basis(2 * n):
                halved = (
                    real._action_of(tuple(x // 2 for x in r), low)
                    if not any(x % 2 for x in r)
                    else 0
                )
                assert doubled._action_of(r, 2 * low) == halved


def test_each_kind_of_module_is_saved():
    f = twisted_diagonal()
    sphere = ext.resolve(ext.sphere(prime=3), 3, 1)
    modules = [
        f.cokernel(),
        f.projection().kernel(),
        f.inclusion().cokernel(),
        f.target.truncated(1),
    ]
    for module in *modules, ext.complex_projective_space(-1), ext.cofiber(2 * sphere.h(0)):
        resolution = ext.resolve(module, 9, 2)
        copy = pickle.loads(pickle.dumps(resolution))
        assert copy.module == module and copy.extend(14, 3).dimensions() == chart_of(module, 14, 3)


@pytest.mark.exhaustive
def test_a_cofiber_kills_its_class_whatever_the_profiles():
    plain, sphere = (ext.resolve(ext.sphere(), 16, 6, max_profile=cap) for cap in ((), None))
    for name in "h0^4 h4", "h1 d0", "h0^4 h4 + h1 d0":
        (bottom,) = ext.resolve(ext.cofiber(plain.lookup(name)), 16, 6).basis(0, 0)
        killed = [
            x for x in ("h0^4 h4", "h1 d0", "h0^4 h4 + h1 d0") if not sphere.lookup(x) * bottom
        ]
        assert killed == [name]


def test_a_cofiber_needs_a_self_map(tmp_path):
    moore = ext.resolve(ext.cell_module(*C2), 3, 2)
    with pytest.raises(ValueError, match="no self-map"):
        ext.cofiber(moore.basis(2, 1)[0])
    with pytest.raises(ValueError, match="filtration 's' must be from 1"):
        ext.cofiber(moore.basis(0, 0)[0])
    ext.save_module(eta := ext.cofiber(moore.basis(1, 1)[0]), tmp_path / "eta.json")
    assert chart_of(ext.load_module(tmp_path / "eta.json")) == chart_of(eta)
