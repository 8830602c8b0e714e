"""The kernels' tasks in plain Python, with every access checked for its bounds and for races."""

import collections
import types

import jax
import numpy as np
import pytest

from jaxalg import sparse
from jaxalg._backend import Warp
from jaxalg.sparse._numeric import eliminate, front, invert, substitute, tasks
from jaxalg.sparse._numeric.panels import diagonal
from jaxalg.sparse._symbolic import schedule
from tests.sparse.matrices import dense, mixed, values_for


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
            turns.note(index, False)
        return super().__getitem__(index)

    def __setitem__(self, index, x):
        assert index >= 0
        for turns in (self.tasks, self.lanes):  # outside `parallel_for`, all lanes would write
            turns.note(index, True)
        self.array[index] = x


class Pool(Warp):
    """One warp, which in each task knows only of those tasks that it has waited for."""

    def on_pool(self, most, per_core, body, inputs, outputs):
        counters, self.state = Bounded(outputs[0]), Watched(outputs[1])
        self.turns = self.state.tasks = Turns()
        self.reports, Front.state = collections.defaultdict(list), self.state
        body(self, *map(Bounded, inputs), counters, self.state)
        return counters.array, jax.numpy.asarray(self.state.array)

    def draw_until(self, counters, stop, body):
        for self.turns.turn in range(stop):
            self.turns.known = {self.turns.turn}
            body(self.turns.turn)

    def report(self, counters, wanted):
        for index, condition in wanted:
            self.reports[int(index)] += [self.turns.known] * bool(condition)

    def wait_for(self, counters, index, count):
        needed, reports = count - counters[index], self.reports[int(index)]
        assert 0 <= needed <= len(reports), "it waits for a later task"
        self.turns.known.update(*reports[:needed])


class Front(front.Front):
    def parallel_for(self, start, stop, body):
        assert self.state.lanes is None, "lanes that have parted would wait for each other"
        lanes = self.state.lanes = Turns()
        for lanes.turn in range(start, stop):
            lanes.known = {lanes.turn}
            body(lanes.turn)
        self.state.lanes = None


def stride(start, stop, step, body, state):
    for i in range(start, stop, step):
        state = body(i, state)
    return state


def while_loop(goes_on, body, state):
    while goes_on(state):
        state = body(state)
    return state


def sweep(name, schedule, steps, inputs, state, from_root=False, **_):
    return tasks.by_tasks(steps, from_root, name, 1, Pool(), schedule, inputs, state)


@pytest.fixture
def in_plain_python(monkeypatch):
    stand_ins = {
        "sweep": sweep,
        "Front": Front,
        "jnp": np,
        "lax": types.SimpleNamespace(while_loop=while_loop, cond=lambda x, f, g: f() if x else g()),
        "stride": stride,
        "loop": lambda stop, body, state: stride(0, stop, 1, body, state),
        "divide": divmod,
        "select": lambda condition, x, y: x if condition else y,
        "zero": lambda _: np.float64(0),
    }
    for module in (eliminate, front, invert, substitute, tasks):
        for name in stand_ins.keys() & vars(module):
            if (module, name) != (substitute, "jnp"):
                monkeypatch.setattr(module, name, stand_ins[name])


@pytest.mark.exhaustive
@pytest.mark.parametrize("group", [2, 8])
def test_no_step_races_or_leaves_its_arrays(group, rng, in_plain_python, monkeypatch):
    monkeypatch.setattr(schedule, "GROUP", group)
    a, analysis = mixed()
    analysis = sparse.analyze(a, analysis.perm)
    own, layout = jax.device_get((analysis._schedule, analysis.layout))
    values, b = values_for(rng, a, float), rng.normal(size=analysis.n)
    storage = analysis._stored.scatter(jax.numpy.asarray(values), own.storage)
    panels, inverse = eliminate.eliminate(own, storage), np.linalg.inv(dense(a, values))
    x = substitute.by_sweeps(True, True, Pool(), own, layout, panels, b)
    np.testing.assert_allclose(x, inverse @ b, atol=1e-14)
    places = diagonal(analysis)
    seeds = jax.numpy.zeros_like(panels).at[places].set(1 / panels[places])
    selected = invert.invert(own, panels, seeds)[analysis._stored.offsets]
    np.testing.assert_allclose(selected, inverse[a.row, a.col], atol=1e-14)


def test_a_race_would_be_seen(in_plain_python):
    def write_first_entry(front, block, x):
        front.parallel_for(block.top, block.top + 1, lambda _: x.__setitem__(0, 1))

    steps = [front.Step(write_first_entry, front.square)]
    with pytest.raises(AssertionError, match="a race"):
        sweep("race", jax.device_get(mixed()[1]._schedule), steps, [], np.zeros(1))
