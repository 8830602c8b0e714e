"""Products of named classes have names, and `lookup` reads them as people write them."""

import pytest

from jaxalg import ext
from tests.ext.checks import C2, TOGETHER, classes

pytestmark = TOGETHER


@pytest.fixture(scope="module")
def sphere():
    return ext.resolve(ext.sphere(), 34, 10)


@pytest.mark.parametrize("name", ["d0^2", "d0 e0", "h0 d0 e0"])
def test_a_product_has_a_name(name, sphere):
    assert (x := sphere.lookup(name)) and sphere.lookup(x.name) == x
    assert x.name == name or name.startswith("h0")


def test_every_name_gives_its_class_back(sphere):
    named = [x for x in classes(sphere, 34, 10) if x.name]
    assert all(sphere.lookup(x.name) == x for x in named) and len(named) > 100


@pytest.mark.parametrize(
    ("usual", "texts"),
    [
        (
            "h0 h2",
            ["h0h2", "h_0h_2", "h_{0} * h_{2}", r"$h_0 \cdot h_2$", "h₀h₂", "3 h0 h2", "-h0·h2"],
        ),
        (
            "h1^2 d0",
            ["h_1^2d_0", "h^2_1 d_0", "h_1^{2}d_{0}", "h1²d0", "h1**2*d0", "c0^2 + 2 c0^2"],
        ),
        ("P^2h1", ["P^2 h_1", "P^{2}h_{1}", "P2h1", "P²h₁"]),
        ("h1 Ph1", ["h1 P h1", "h_1Ph_1"]),
        ("h0 g", ["h0g", "gh0", "h2e0"]),
    ],
)
def test_spellings(usual, texts, sphere):
    assert all(sphere.lookup(text) == sphere.lookup(usual) != 0 for text in texts)


def test_sums(sphere):
    x, y = sphere.lookup("h0^4 h4"), sphere.lookup("h1 d0")
    assert sphere.lookup("h0^4 h4 + h1 d0") == x + y == sphere.lookup("h0^4h4-h1d0") != 0


def test_the_users_names_take_part():
    moore = ext.resolve(ext.cell_module(*C2), 5, 3)
    x = moore.name(moore.basis(2, 1)[0], "v_1 + [1]")
    assert moore.lookup("h1 v_1 + [1]") == moore.basis(3, 2)[0] and moore.lookup(x.name) == x


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("h0 d_o", "name 'd_o'. The nearest names are: d0, d1"),
        ("ph0q1", "name 'ph0q1'"),
        ("nu", "name 'nu'"),
        ("h10", "name 'h10'"),
        ("h0 +", "name 'h0 \\+'"),
        ("", "name ''"),
        ("h0 + h1", r"one bidegree, not \(0, 1\) and \(1, 1\)"),
    ],
)
def test_errors(text, message, sphere):
    with pytest.raises(ValueError, match=message) as error:
        sphere.lookup(text)
    assert len(str(error.value)) < 100
