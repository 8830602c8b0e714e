"""However a resolution was grown, saved, loaded and asked, it answers as a fresh one does."""

import functools
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import settings, stateful
from hypothesis import strategies as st

from jaxalg import ext
from tests.ext.checks import JOKER, TOGETHER, classes, cone

pytestmark = TOGETHER

STEM, TOP = 18, 6
SPECTRA = {
    "sphere": (ext.sphere(), None),
    "Joker": (ext.cell_module(*JOKER), None),
    "C2 Cnu": (cone(1).tensor(cone(4)), {(3, 2, 0): "x.y"}),
}
stems, filtrations = st.integers(3, STEM), st.integers(0, TOP)


def begin(name, stem, filtration):
    module, images = SPECTRA[name]
    resolution = ext.resolve(module, stem, filtration)
    return resolution if images is None else resolution.extend(3, 2).choose_homotopy(images)


@functools.cache
def fresh(name):
    return begin(name, 3, 0).extend(STEM + 1, TOP + 2, d2=True)


def hidden(own, sphere, x, i):
    """By h_i, on the class of a resolution that has the coefficients of x."""
    x = ext.Class(own.extend(x.stem + 2**i, x.s + 1), x.stem, x.s, x.coefficients)
    return [y.coefficients for y in ext.secondary_product(x, sphere.h(i))]


class History(stateful.RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "run.zip")

    def teardown(self):
        self.folder.cleanup()

    @stateful.initialize(name=st.sampled_from(list(SPECTRA)), stem=stems, s=filtrations)
    def start(self, name, stem, s):
        self.name, self.own = name, begin(name, stem, s)

    @stateful.rule(stem=stems, s=filtrations, d2=st.booleans(), saves=st.booleans())
    def extend(self, stem, s, d2, saves):
        self.own.extend(stem, s, d2=d2, checkpoint=self.path if saves else None)

    @stateful.rule(stem=stems, s=filtrations, degree=stems, d2=st.booleans())
    def extend_to_a_degree(self, stem, s, degree, d2):
        self.own.extend(stem, s, max_degree=degree, d2=d2)

    @stateful.rule(stem=stems, s=filtrations)
    def resume(self, stem, s):
        self.own = begin(self.name, stem, s).extend(stem, s, checkpoint=self.path)

    @stateful.rule(pickles=st.booleans())
    def store(self, pickles):
        self.own.save(self.path)
        self.own = pickle.loads(pickle.dumps(self.own)) if pickles else ext.load(self.path)

    @stateful.rule(stem=stems, s=filtrations)
    def ask_for_d2(self, stem, s):
        for n, k in [at for at in self.own.dimensions() if at[0] <= stem and at[1] <= s][::-1]:
            assert self.own.d2(n, k).tolist() == fresh(self.name).d2(n, k).tolist()

    @stateful.rule(stem=stems, s=filtrations)
    def ask_for_e3(self, stem, s):
        assert self.own.e3_dimensions(stem, s) == fresh(self.name).e3_dimensions(stem, s)

    @stateful.rule(pick=st.integers(0, 99), i=st.integers(0, 2))
    def ask_for_a_hidden_extension(self, pick, i):
        known, sphere = fresh(self.name), fresh("sphere")
        survivors = [x for x in classes(known, STEM - 4, TOP - 2) if not x.d2()]
        x = survivors[pick % len(survivors)]
        assert hidden(self.own, sphere, x, i) == hidden(known, sphere, x, i)


def test_any_history_gives_what_a_fresh_run_gives():
    stateful.run_state_machine_as_test(
        History, settings=settings(max_examples=20, stateful_step_count=8)
    )


def test_d2_of_e0_after_growing():
    sphere = ext.resolve(ext.sphere(), 15, 8, d2=True)
    assert sphere.e3_dimensions(16, 8) == fresh("sphere").e3_dimensions(16, 8)
    assert sphere.lookup("e0").d2() == sphere.lookup("h1^2 d0")


def test_a_bracket_after_growing():
    """It needs the lower filtrations of maps that were lifted before the resolution grew."""
    sphere = ext.resolve(ext.sphere(), 3, 8)
    ext.lift([ext.chain_map(sphere.h(i)) for i in range(3)], 3, 8)
    h0, h1, h2, c0 = map(sphere.extend(9, 8).lookup, ["h0", "h1", "h2", "c0"])
    assert ext.massey(h2**2, h0, h1).value == ext.massey(h1, h0, h2**2).value == c0


def test_a_file_whose_d2_lags_behind_is_completed():
    stored = ext.load(Path(__file__).with_name("version_2_grown.zip"))
    assert stored.e3_dimensions(16, 8) == fresh("sphere").e3_dimensions(16, 8)


def test_a_file_with_a_homotopy_that_nobody_chose_decides_nothing():
    stored = ext.load(Path(__file__).with_name("version_2_unchosen.zip"))
    with pytest.raises(ValueError, match="does not decide"):
        stored.d2(15, 0)
    assert not stored.choose_homotopy({}).d2(15, 0).any()
    assert stored.choose_homotopy({(14, 2, 0): "x15"}).d2(15, 0).any()


def test_threads_share_a_resolution():
    def ask(own, k):
        own.extend(STEM - k, TOP + k)
        return own.e3_dimensions(STEM, TOP), (own.lookup("d0") * own.h(1) ** 2).coefficients

    shared = ext.resolve(ext.sphere(), 3, 2)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(functools.partial(ask, shared), range(3)))
    assert found == [ask(ext.resolve(ext.sphere(), 3, 2), 0)] * 3
