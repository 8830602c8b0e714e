"""Finding d2 through a range, and the choice of a homotopy on which it depends."""

from collections.abc import Mapping

from jaxalg._checks import static_int
from jaxalg.ext._chains.chain import Obstructed, lift
from jaxalg.ext._chains.secondary import Homotopy
from jaxalg.ext._growth import AfterStep, grow
from jaxalg.ext._modules.span import ones, to_integers
from jaxalg.ext._modules.text import naming, read_element_in
from jaxalg.ext._state import State

Generator = tuple[int, int, int]  # a stem, a filtration, and a place in that bidegree


def find(
    state: State,
    stem: int,
    s: int,
    progress: bool = True,
    after_step: AfterStep = lambda: None,
) -> Homotopy:
    """Through a range, as far as the resolution knows the targets.

    An obstruction lies in the module. It is looked for in all the stems that are resolved, so that
    no answer comes from a homotopy that is known not to lift.
    """
    h, top = Homotopy.of(state), state.module.top
    if len(state.d) <= 3:
        grow(state, state.reach[-1], 3, progress=progress)
    last = max(stem, state.reach[1] if top is None else min(top, state.reach[1]))
    try:
        if not h.covers(last, 1):
            lift([(h, (last, 1))], progress, after_step)
        if not h.covers(stem, s):
            lift([(h, (stem, s))], progress, after_step)
    except Obstructed:
        raise ValueError(_advice(h, last)) from None
    return h


def _advice(h: Homotopy, stem: int) -> str:
    state, name = h.source, h.source.module._plain_name
    problem = f"the {'chosen' if state.choice else 'zero'} homotopy does not lift for {name}"
    if (choice := h.choice_that_lifts(stem)) is None:
        return f"{problem}, and nor does any other: it is the cohomology of no spectrum"
    d, images = state.d[2], {}
    for g, element in choice.items():
        t, names = d.degrees[g], state.module.basis(d.degrees[g] - 1)
        images[t - 2, 2, g - d.below(t)] = " + ".join(names[k] for k in ones(element))
    return f"{problem}: give another, such as .choose_homotopy({images})"


def choose(state: State, images: Mapping[Generator, str]) -> None:
    """What was found for another choice is dropped."""
    Homotopy.of(state)
    if not isinstance(images, Mapping):
        raise TypeError('the images must map generators to elements, as in {(2, 2, 0): "x3"}')
    choice = {}
    for key, text in images.items():
        with naming(f"in the image of {key!r}"):
            if not isinstance(key, tuple) or len(key) != 3 or key[1] != 2:
                raise ValueError("a generator is given as (stem, 2, index)")
            stem, index = static_int("its stem", key[0], None), static_int("its index", key[2])
            if len(state.d) <= 2 or stem > state.reach[2]:
                raise ValueError(f"it is not computed: call .extend({stem}, 2) first")
            if index >= len(generators := state.d[2].at(stem + 2)):
                raise ValueError(f"({stem}, 2) has {len(generators)} generators")
            (element,) = to_integers(read_element_in(state.module, text, stem + 1)[None])
        if element:
            choice[generators[index]] = element
    if choice != state.choice:
        state.choice, state.homotopy[:] = choice, []
