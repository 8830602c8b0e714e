"""The classes with names of their own: the sphere's standard ones, and the user's."""

from jaxalg.ext._differentials import (
    coefficients_of,
    multiples,
    primitive_class,
    primitives_of,
    stem_of,
)
from jaxalg.ext._state import Bidegree, Cocycle, State
from jaxalg.steenrod._core import joined, window_of

LAST_STEM = 54  # through which periodic families have names

# At 2, each is the one nonzero class of its bidegree.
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


def standard_names(state: State) -> dict[str, Bidegree]:
    """Over a subalgebra, only the h_i and a_i have names."""
    if not state.is_unit:
        return {}
    algebra, prime = state.module.algebra, state.module.prime
    found = {name: (stem_of(state, name), 1) for name in primitives_of(algebra)}
    if not window_of(algebra).is_whole:
        return found
    if prime == 2:
        return STANDARD
    return found | {f"b{k[1:]}": (prime * (n + 1) - 2, 2) for k, (n, _) in found.items() if n}


def class_named(state: State, name: str) -> Cocycle:
    if name in state.names:
        return Cocycle(state, *state.names[name])
    if not state.is_unit:
        raise ValueError(f"{name} is a class of the sphere: write one of this module's after it")
    if name == "1":
        return state.basis(0, 0)[0]
    (stem, s), prime = standard_names(state)[name], state.module.prime
    if s == 1:
        return primitive_class(state, name)
    if prime > 2:  # b_i stands for the relation that begins with P((p - 1) p**i) P(p**i)
        h = primitive_class(state, f"h{name[1:]}")
        power = joined((), [(prime - 1) * prime ** int(name[1:])], prime)
        return Cocycle(state, *h.image(coefficients_of(state, power, h.stem, 1), stem, s))
    if name in KILLED_BY_H0:
        first, second = multiples(state, "h0", stem, s).any(axis=1).tolist()
        return Cocycle(state, stem, s, (int(second), int(first)))
    return state.basis(stem, s)[0]


def names(state: State) -> dict[str, Cocycle]:
    """The user's come first, and hide standard ones that are spelled alike."""
    found = {name: Cocycle(state, *place) for name, place in state.names.items()}
    for name, (stem, s) in standard_names(state).items():
        if name not in found and state.is_computed(stem, s + (name in KILLED_BY_H0)):
            found[name] = class_named(state, name)
    return found


def give_name(x: Cocycle, name: str) -> None:
    if not name.strip() or not name.strip().isprintable():
        raise ValueError(f"a name must be one line of text, not {name!r}")
    if x.is_zero:
        raise ValueError("zero takes no name")
    with x.state.lock:
        others = {k: place for k, place in x.state.names.items() if k != name.strip()}
        x.state.names = {name.strip(): x.place} | others
