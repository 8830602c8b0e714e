"""The kernels' steps in plain Python, with every access checked for its bounds and for races."""

import itertools

import jax
import numpy as np
import pytest

from jaxalg._backend import Warp
from jaxalg.sparse._numeric import eliminate, front, invert, pairs, substitute
from jaxalg.sparse._numeric.panels import diagonal
from tests.sparse.matrices import dense, mixed, values_for


class Turns:
    """The accesses of turns that may run at once."""

    def __init__(self):
        self.turn, self.readers, self.writers = None, {}, {}

    def note(self, index, writes):
        assert self.writers.get(index, self.turn) == self.turn, "a race"
        if writes:
            assert self.readers.get(index, set()) <= {self.turn}, "a race"
            self.writers[index] = self.turn
        else:
            self.readers.setdefault(index, set()).add(self.turn)


class Bounded:
    def __init__(self, array):
        self.array, self.dtype = np.array(array), array.dtype

    def __getitem__(self, index):
        assert min(index if isinstance(index, tuple) else [index]) >= 0
        return self.array[index]


class Watched(Bounded):
    items = lanes = None

    def __getitem__(self, index):
        for turns in filter(None, (self.items, self.lanes)):
            turns.note(index, False)
        return super().__getitem__(index)

    def __setitem__(self, index, x):
        assert index >= 0
        for turns in (self.items, self.lanes):  # outside `parallel_for`, all lanes would write
            turns.note(index, True)
        self.array[index] = x


def stride(start, stop, step, body, state):
    for i in range(start, stop, step):
        state = body(i, state)
    return state


def sweep(schedule, steps, inputs, state, from_root=False, **_):
    class Front(front.Front):
        def parallel_for(self, start, stop, body):
            assert watched.lanes is None, "lanes that have parted would wait for each other"
            watched.lanes = Turns()
            for watched.lanes.turn in range(start, stop):
                body(watched.lanes.turn)
            watched.lanes = None

    tables, inputs = jax.tree.map(Bounded, (schedule.tables, inputs))
    watched, levels = Watched(state), range(len(schedule.fronts.level_ptr) - 1)
    for level, (step, work) in itertools.product(levels[:: -1 if from_root else 1], steps):
        watched.items = Turns()
        for watched.items.turn in range(*work.level_ptr[level : level + 2]):
            slots = work.items[watched.items.turn].tolist()
            step(Front.at(Warp(), tables, slots[0]), *slots, *inputs, watched)
    return jax.numpy.asarray(watched.array)


@pytest.fixture
def in_plain_python(monkeypatch):
    stand_ins = {
        "sweep": sweep,
        "stride": stride,
        "loop": lambda stop, body, state: stride(0, stop, 1, body, state),
        "when": lambda condition, body: condition and body(),
        "select": lambda condition, x, y: x if condition else y,
    }
    for module in (eliminate, front, invert, pairs, substitute):
        for name in stand_ins.keys() & vars(module):
            monkeypatch.setattr(module, name, stand_ins[name])
        if module is not substitute and hasattr(module, "jnp"):
            monkeypatch.setattr(module, "jnp", np)


@pytest.mark.exhaustive
def test_no_step_races_or_leaves_its_arrays(rng, in_plain_python):
    a, analysis = mixed()
    schedule, layout = jax.device_get((analysis._schedule, analysis.layout))
    values, b = values_for(rng, a, float), rng.normal(size=analysis.n)
    storage = analysis._stored.scatter(jax.numpy.asarray(values), schedule.storage)
    panels, inverse = eliminate.eliminate(schedule, storage), np.linalg.inv(dense(a, values))
    x = substitute.by_levels(True, True, None, schedule, layout, panels, b)
    np.testing.assert_allclose(x, inverse @ b, atol=1e-14)
    places = diagonal(analysis)
    seeds = jax.numpy.zeros_like(panels).at[places].set(1 / panels[places])
    selected = invert.invert(schedule, panels, seeds)[analysis._stored.offsets]
    np.testing.assert_allclose(selected, inverse[a.row, a.col], atol=1e-14)


def test_a_race_would_be_seen(in_plain_python):
    def write_first_entry(front, j, x):
        front.parallel_for(j, j + 1, lambda _: x.__setitem__(0, 1))

    schedule = jax.device_get(mixed()[1]._schedule)
    with pytest.raises(AssertionError, match="a race"):
        sweep(schedule, [(write_first_entry, schedule.columns)], [], np.zeros(1))
