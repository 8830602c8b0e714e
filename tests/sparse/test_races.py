"""The kernels' tasks in plain Python, with every access checked for its bounds and for races."""

import collections
import types

import jax
import numpy as np
import pytest

from jaxalg import sparse
from jaxalg._backend import Warp
from jaxalg.sparse._fronts import front, rotations, tasks
from jaxalg.sparse._fronts.regions import Step, square
from jaxalg.sparse._maps import search
from jaxalg.sparse._scalars import arithmetic
from jaxalg.sparse._solver.panels import diagonal
from jaxalg.sparse._steps import eliminate, invert, substitute
from jaxalg.sparse._steps.halves import halves
from jaxalg.sparse._symbolic import schedule
from tests.sparse.matrices import dense, hollow, mixed, values_for


class Turns:
    """The accesses of turns that may run at once, unless one is `known` to be over."""

    def __init__(self):
        self.turn, self.known, self.readers, self.writers = None, set(), {}, {}

    def note(self, index, writes):
        assert self.writers.get(index, self.turn) in self.known, "a race"
        if writes:
            assert self.readers.pop(index, set()) <= self.known, "a race"
            self.writers[index] = self.turn
        else:
            self.readers.setdefault(index, set()).add(self.turn)


class Bounded:
    def __init__(self, array):
        self.array, self.dtype, self.shape = np.array(array), array.dtype, array.shape
        self.ndim = array.ndim

    def __getitem__(self, index):
        assert min(index if isinstance(index, tuple) else [index]) >= 0
        return self.array[index]


class Watched(Bounded):
    tasks = lanes = None

    def __getitem__(self, index):
        for turns in filter(None, (self.tasks, self.lanes)):
            turns.note((id(self), index), False)
        return super().__getitem__(index)

    def __setitem__(self, index, x):
        assert index >= 0
        for turns in (self.tasks, self.lanes):  # outside `parallel_for`, all lanes would write
            turns.note((id(self), index), True)
        self.array[index] = x


class Pool(Warp):
    """Three warps by turns, each of which knows only of the tasks that it has waited for."""

    def on_pool(self, most, per_core, body, inputs, outputs):
        counters, *written = Bounded(outputs[0]), *map(Watched, outputs[1:])
        self.turns, self.reports = Turns(), collections.defaultdict(list)
        Watched.tasks, Watched.lanes = self.turns, None
        body(self, *map(Bounded, inputs), counters, *written)
        return counters.array, *(jax.numpy.asarray(x.array) for x in written)

    def draw_until(self, counters, stop, body, state):
        states, awaited = [state] * 3, [set(), set(), set()]
        for turn in range(stop):
            self.awaited = awaited[turn % 3]
            self.turns.turn, self.turns.known = turn, {turn} | self.awaited
            states[turn % 3] = body(turn, states[turn % 3])

    def report(self, counters, index):
        self.reports[int(index)].append(self.turns.known)

    def wait_for(self, counters, index, count):
        needed, reports = count - counters[index], self.reports[int(index)]
        assert 0 <= needed <= len(reports), "it waits for a later task"
        self.awaited.update(*reports[:needed])
        self.turns.known |= self.awaited

    def all(self, count, holds):
        return all(holds(i) for i in range(count))


class Front(front.Front):
    def parallel_for(self, start, stop, body):
        assert Watched.lanes is None, "lanes that have parted would wait for each other"
        lanes = Watched.lanes = Turns()
        for lanes.turn in range(start, stop):
            lanes.known = {lanes.turn}
            body(lanes.turn)
        Watched.lanes = None


def stride(start, stop, step, body, state):
    for i in range(start, stop, step):
        state = body(i, state)
    return state


def while_loop(goes_on, body, state):
    while goes_on(state):
        state = body(state)
    return state


def sweep(name, schedule, steps, inputs, state, from_root=False, **_):
    return tasks.by_tasks(steps, from_root, name, Pool(), schedule, inputs, state)


@pytest.fixture
def in_plain_python(monkeypatch):
    lax = types.SimpleNamespace(
        while_loop=while_loop,
        cond=lambda condition, f, g: f() if condition else g(),
        bitcast_convert_type=lambda x, dtype: x.view(dtype),
    )
    stand_ins = {
        "when": lambda condition, body: condition and body(),
        "sweep": sweep,
        "Front": Front,
        "jnp": np,
        "lax": lax,
        "stride": stride,
        "loop": lambda stop, body, state: stride(0, stop, 1, body, state),
        "divide": divmod,
        "select": lambda condition, x, y: x if condition else y,
        "zero": lambda _: np.float64(0),
    }
    for module in (arithmetic, eliminate, front, invert, rotations, search, substitute, tasks):
        for name in stand_ins.keys() & vars(module):
            if (module, name) != (substitute, "jnp"):
                monkeypatch.setattr(module, name, stand_ins[name])


@pytest.mark.exhaustive
@pytest.mark.parametrize(("group", "pivots"), [(2, False), (8, True)])
def test_no_step_races_or_leaves_its_arrays(group, pivots, rng, in_plain_python, monkeypatch):
    monkeypatch.setattr(schedule, "GROUP", group)
    a = hollow(float)[0] if pivots else mixed()[0]
    analysis = sparse.analyze(a, None if pivots else mixed()[1].perm)
    own, layout = jax.device_get((analysis._schedule, analysis.layout))
    values, b = a.data if pivots else values_for(rng, a, float), rng.normal(size=analysis.n)
    storage = analysis._stored.scatter(jax.numpy.asarray(values), own.storage)
    panels, turns = eliminate.eliminate(own, storage, pivots)
    inverse, tolerance = np.linalg.inv(dense(a, values)), 1e-8 if pivots else 1e-14
    x = substitute.by_sweeps(Pool(), own, layout, *halves(panels, turns), b)
    np.testing.assert_allclose(x, inverse @ b, atol=tolerance)
    places = diagonal(analysis)
    seeds = jax.numpy.zeros_like(panels).at[places].set(1 / panels[places])
    selected = invert.invert(own, panels, turns, seeds)[analysis._stored.offsets]
    np.testing.assert_allclose(selected, inverse[a.row, a.col], atol=tolerance)


def test_a_race_would_be_seen(in_plain_python):
    def write_first_entry(front, block, x):
        front.parallel_for(block.top, block.top + 1, lambda _: x.__setitem__(0, 1))

    steps = [Step(write_first_entry, square)]
    with pytest.raises(AssertionError, match="a race"):
        sweep("race", jax.device_get(mixed()[1]._schedule), steps, (), (np.zeros(1),))
