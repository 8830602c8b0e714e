"""The names of classes: the sphere's standard ones, the user's own, and their products."""

import collections
import functools
import re

from jaxalg.ext._differentials import h, h_products, hopf_indices
from jaxalg.ext._products import power, product
from jaxalg.ext._state import Bidegree, Cocycle, State
from jaxalg.steenrod import A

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


def _standard(state: State) -> dict[str, Bidegree]:
    """Over a subalgebra, only the h_i keep their names."""
    if not state.is_unit:
        return {}
    if state.module.algebra == A():
        return STANDARD
    return {f"h{i}": (2**i - 1, 1) for i in hopf_indices(state)}


def _standard_class(sphere: State, name: str) -> Cocycle:
    stem, s = STANDARD[name]
    if s == 1:
        return h(sphere, stem.bit_length())
    if name in KILLED_BY_H0:
        first, second = h_products(sphere, 0, stem, s).any(axis=1).tolist()
        return Cocycle(sphere, stem, s, (int(second), int(first)))
    return sphere.basis(stem, s)[0]


def names(state: State) -> dict[str, Cocycle]:
    """The user's come first, and hide standard ones that are spelled alike."""
    found = {name: Cocycle(state, *place) for name, place in state.names.items()}
    for name, (stem, s) in _standard(state).items():
        if name not in found and state.is_computed(stem, s + (name in KILLED_BY_H0)):
            found[name] = _standard_class(state, name)
    return found


def give_name(x: Cocycle, name: str) -> None:
    if not name.strip() or not name.strip().isprintable():
        raise ValueError(f"a name must be one line of text, not {name!r}")
    if x.is_zero:
        raise ValueError("zero takes no name")
    with x.state.lock:
        others = {k: place for k, place in x.state.names.items() if k != name.strip()}
        x.state.names = {name.strip(): x.place} | others


def _find(state: State, name: str) -> Cocycle | None:
    if name in state.names:
        return Cocycle(state, *state.names[name])
    plain = re.sub(r"[\s_{}]", "", name)
    for standard in _standard(state):
        if plain in (standard, standard.replace("^", "")):
            return _standard_class(state, standard)
    return state.basis(0, 0)[0] if name == "1" and state.is_unit else None


def lookup(state: State, text: str) -> Cocycle:
    if (whole := _find(state, text.strip())) is not None:
        return whole
    factors = []
    for word in text.replace("*", " ").split() or [text]:
        raised = re.fullmatch(r"(.+)\^\{?(\d{1,4})\}?", word)
        if (x := _find(state, word)) is not None:
            factors.append(x)
        elif raised and (x := _find(state, raised[1])) is not None:
            factors.append(power(x, int(raised[2])))
        else:
            known = ", ".join([*state.names, *_standard(state)]) or "none"
            raise ValueError(f"no class has the name {word!r}. The names are: {known}")
    return functools.reduce(functools.partial(product, state), factors)


def name_of(x: Cocycle) -> str | None:
    """Its own, or else that of the class of highest stem that some h_i multiply to it."""
    state, hopf = x.state, hopf_indices(x.state)
    named = {y: name for name, y in reversed(names(state).items())}
    if x.is_zero or (state.is_unit and x.s == 0):
        return named.get(x, "0" if x.is_zero else "1")
    queue, factors = [x], {x: list[str]()}
    while queue:
        queue.sort(key=lambda z: z.place)
        if (y := queue.pop()) in named:
            return _monomial(sorted(factors[y]), named[y])
        for i in hopf if y.s else ():
            stem, s = y.stem + 1 - 2**i, y.s - 1
            if not state.is_computed(stem, s):
                continue
            own = [z for z in named if (z.stem, z.s) == (stem, s)] + state.basis(stem, s)
            matrix = h_products(state, i, stem, s)
            for z in own:
                if z not in factors and z.image(matrix, y.stem, y.s) == y.place:
                    factors[z] = [*factors[y], f"h{i}"]
                    queue.append(z)
    return None


def _monomial(hopf: list[str], last: str) -> str:
    powers = collections.Counter([*hopf, last])
    return " ".join(name + f"^{k}" * (k > 1) for name, k in powers.items())
