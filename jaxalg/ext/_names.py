"""The names of classes: the sphere's standard ones, the user's own, and their products."""

import collections
import functools
import operator
import re
from typing import TYPE_CHECKING

from jaxalg.ext._class import Class
from jaxalg.ext._state import Bidegree
from jaxalg.steenrod import A

if TYPE_CHECKING:
    from jaxalg.ext._resolution import Resolution

LAST_STEM = 54  # through which periodic families have names

# Each is the one nonzero class of its bidegree.
ALONE = {f"h{i}": (2**i - 1, 1) for i in range(9)} | {
    "c0": (8, 3),
    "d0": (14, 4),
    "e0": (17, 4),
    "c1": (19, 3),
    "g": (20, 4),
    "i": (23, 7),
    "j": (26, 7),
    "k": (29, 7),
    "r": (30, 6),
    "d1": (32, 4),
    "q": (32, 6),
    "l": (32, 7),
    "p": (33, 4),
    "m": (35, 7),
    "t": (36, 6),
    "x": (37, 5),
    "u": (39, 9),
    "P^2i": (39, 15),
    "c2": (41, 3),
    "z": (41, 10),
    "v": (42, 9),
    "g2": (44, 4),
    "w": (45, 9),
    "B1": (46, 7),
    "N": (46, 8),
    "C": (50, 6),
    "Pv": (50, 13),
    "D1": (52, 5),
    "x'": (53, 10),
    "G": (54, 6),
}
PERIODIC = "h1", "h2", "c0", "d0", "e0", "j"  # Adams's P adds (8, 4) to these again and again
# Each is the one nonzero class of its bidegree that h0 takes to zero.
KILLED_BY_H0 = {"n": (31, 5), "e1": (38, 4), "Pu": (47, 13)}

STANDARD: dict[str, Bidegree] = (
    ALONE
    | KILLED_BY_H0
    | {
        f"P{f'^{k}' * (k > 1)}{name}": (ALONE[name][0] + 8 * k, ALONE[name][1] + 4 * k)
        for name in PERIODIC
        for k in range(1, (LAST_STEM - ALONE[name][0]) // 8 + 1)
    }
)


def _standard(resolution: "Resolution") -> dict[str, Bidegree]:
    """Over a subalgebra, only the h_i keep their names."""
    if not resolution._is_unit:
        return {}
    if resolution.module.algebra == A():
        return STANDARD
    return {f"h{i}": (2**i - 1, 1) for i in resolution._hopf_indices()}


def _standard_class(sphere: "Resolution", name: str) -> Class:
    stem, s = STANDARD[name]
    if s == 1:
        return sphere.h(stem.bit_length())
    if name in KILLED_BY_H0:
        first, second = sphere.h_products(0, stem, s).any(axis=1).tolist()
        return Class(sphere, stem, s, (second, first))
    return sphere.basis(stem, s)[0]


def names(resolution: "Resolution") -> dict[str, Class]:
    """The user's come first, and hide standard ones that are spelled alike."""
    found = {name: Class(resolution, *place) for name, place in resolution._state.names.items()}
    for name, (stem, s) in _standard(resolution).items():
        if name not in found and resolution.is_computed(stem, s + (name in KILLED_BY_H0)):
            found[name] = _standard_class(resolution, name)
    return found


def _find(resolution: "Resolution", name: str) -> Class | None:
    if name in resolution._state.names:
        return Class(resolution, *resolution._state.names[name])
    plain = re.sub(r"[\s_{}]", "", name)
    for standard in _standard(resolution):
        if plain in (standard, standard.replace("^", "")):
            return _standard_class(resolution, standard)
    return resolution.basis(0, 0)[0] if name == "1" and resolution._is_unit else None


def lookup(resolution: "Resolution", text: str) -> Class:
    if (whole := _find(resolution, text.strip())) is not None:
        return whole
    factors = []
    for word in text.replace("*", " ").split() or [text]:
        power = re.fullmatch(r"(.+)\^\{?(\d{1,4})\}?", word)
        if (x := _find(resolution, word)) is not None:
            factors.append(x)
        elif power and (x := _find(resolution, power[1])) is not None:
            factors.append(x ** int(power[2]))
        else:
            known = ", ".join([*resolution._state.names, *_standard(resolution)]) or "none"
            raise ValueError(f"no class has the name {word!r}. The names are: {known}")
    return functools.reduce(operator.mul, factors)


def name_of(x: Class) -> str | None:
    """Its own, or else that of the class of highest stem that some h_i multiply to it."""
    resolution, hopf = x.resolution, x.resolution._hopf_indices()
    named = {y: name for name, y in reversed(names(resolution).items())}
    if not x or x == 1:
        return named.get(x, "1" if x else "0")
    queue, factors = [x], {x: list[str]()}
    while queue:
        queue.sort(key=lambda z: z._place)
        if (y := queue.pop()) in named:
            return _monomial(sorted(factors[y]), named[y])
        for i in hopf if y.s else ():
            stem, s = y.stem + 1 - 2**i, y.s - 1
            if not resolution.is_computed(stem, s):
                continue
            own = [z for z in named if (z.stem, z.s) == (stem, s)] + resolution.basis(stem, s)
            matrix = resolution.h_products(i, stem, s)
            for z in own:
                if z not in factors and z._image(matrix, resolution, y.stem, y.s) == y:
                    factors[z] = [*factors[y], f"h{i}"]
                    queue.append(z)
    return None


def _monomial(hopf: list[str], last: str) -> str:
    powers = collections.Counter([*hopf, last])
    return " ".join(name + f"^{k}" * (k > 1) for name, k in powers.items())
