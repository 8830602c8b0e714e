"""Logical operators, and bounds on the distance."""

import pickle

import jax
import numpy as np
import pytest
from jax.sharding import Mesh

from jaxalg import codes, gf2
from jaxalg.codes import _distance, _information_sets, _search
from tests import tiers
from tests.codes import examples, plain
from tests.codes.examples import HAMMING

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.xdist_group("distance")


@pytest.fixture(scope="module")
def gross():
    hx, hz = examples.gross()
    return hx, hz, codes.logicals(hx, hz)


def assert_paired(hx, hz, found, count):
    assert found.ok and found.count == count and not (found.x[count:] or found.z[count:])
    x, z = found.x[:count], found.z[:count]
    assert hz @ x.T == 0 and hx @ z.T == 0 and x @ z.T == gf2.eye(count)


@pytest.mark.exhaustive
def test_logicals_are_paired(gross):
    assert_paired(*gross, 12)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("rows", "count"), [(0, 4), (2, 2), (4, 0)])
@tiers.not_on_gpu
def test_logicals_with_unequal_checks(rows, count, backend):
    hx, hz = gf2.pack(HAMMING), gf2.null_space(gf2.pack(HAMMING)).basis[:rows]
    assert_paired(hx, hz, codes.logicals(hx, hz), count)


@pytest.mark.exhaustive
def test_checks_that_do_not_commute_are_reported():
    hx, hz = np.array([[1, 1, 0], [0, 1, 1]]), np.array([[1, 1, 1], [0, 0, 1]])
    with pytest.raises(ValueError, match="row 1 of hx and row 1 of hz"):
        codes.logicals(hx, hz)
    found = jax.jit(codes.logicals)(hx, hz)
    assert not (found.ok or found.count or found.x or found.z)


def weights_for(h, logicals, orders):
    code, priorities = _distance.checked_code(h, logicals), np.argsort(orders).astype(np.int32)
    return jax.jit(_information_sets.least_weights)(code, priorities).tolist()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        *[tiers.plain(33, 70, 2), (5, 9, None), (64, 300, 40), (90, 60, None)],
        *(
            tiers.on("gpu", *x)
            for x in [(990, 1536, 1), (1500, 1024, 1), (350, 4096, 1), (20, 4100, 1)]
        ),
    ],
)
def test_each_trial_follows_its_definition(m, n, k, rng, backend):
    h = examples.from_lists(rng.integers(0, m, (n, 2 + n // 100)), m).T
    h[1], h[:, 1] = h[0], h[:, 0]
    logicals = None if k is None else examples.from_lists(rng.integers(0, n, (k, 2)), n)
    orders = np.argsort(rng.random((9 if m < 99 else 3, n)))
    assert weights_for(h, logicals, orders) == [plain.lightest(h, logicals, x) for x in orders]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "n", "k"), [("gross", 144, 12), ("gb682", 682, 20)])
@tiers.not_on_gpu
def test_reference_codes(name, n, k, reference, backend):
    known = reference("codes/distance.npz")
    hx, hz = (gf2.pack(examples.from_lists(known[f"{name}_{x}"], n)) for x in ("hx", "hz"))
    lx, lz = (examples.bits(known[f"{name}_{x}"], n) for x in ("lx", "lz"))
    assert_paired(hx, hz, found := codes.logicals(hx, hz), k)
    assert found.x[:k] == lx and gf2.row_space(found.z).basis[:k] == lz
    # Reducing the null space in an order is reducing h in its reverse.
    assert weights_for(hx, lx, known[f"{name}_perms"][:, ::-1]) == known[f"{name}_least"].tolist()


@tiers.not_on_gpu
@pytest.mark.exhaustive
def test_the_gross_code_has_distance_12(gross, backend):
    hx, _, found = gross
    bound = codes.distance_bound(hx, found.x, jax.random.key(0), 100)
    assert bound.weight == int(bound.witness.sum()) == 12
    assert (found.x @ bound.witness).any() and not (hx @ bound.witness).any()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("h", "logicals", "weight"),
    [(np.eye(3, dtype=int), None, 4), (HAMMING, HAMMING, 8), (np.zeros((0, 2), int), None, 1)],
)
@tiers.not_on_gpu
def test_codes_with_no_word_or_no_check(h, logicals, weight, backend):
    bound = codes.distance_bound(h, logicals, jax.random.key(0), 3)
    assert bound.weight == weight and bound.witness.sum() == weight % (h.shape[1] + 1)
    assert codes.distance_search(h, logicals, jax.random.key(0), 3, goal=99).weight == weight


@pytest.mark.exhaustive
class TestSearch:
    """On a random code, whose light words take many trials to find."""

    @pytest.fixture
    def job(self, rng):
        return rng.integers(0, 2, (64, 128)), None, jax.random.key(1)

    def test_any_steps_give_one_result(self, job, backend, monkeypatch):
        bound, whole = codes.distance_bound(*job, 500), codes.distance_search(*job, 500)
        assert (whole.weight, whole.trials) == (bound.weight, 500)
        assert (whole.witness == bound.witness).all()
        monkeypatch.setattr(_search, "batch_for", lambda *_: 16)
        first = pickle.loads(pickle.dumps(codes.distance_search(*job, 21)))
        assert first.weight > whole.weight
        assert codes.distance_search(*job, 500, resume=first) == whole
        reached = codes.distance_search(*job, 500, goal=whole.weight)
        assert (reached.witness == whole.witness).all() and 21 < reached.trials < 500
        assert codes.distance_search(*job, reached.trials - 1).weight > whole.weight

    def test_a_mesh_and_a_second_era(self, job, monkeypatch):
        monkeypatch.setattr(_search, "batch_for", lambda *_: 16)
        nothing = codes.DistanceSearch(129, np.zeros(128, np.uint8), 2**30 - 5)
        for goal in 0, 18:
            alone, shared = (
                codes.distance_search(*job, 2**30 + 300, goal=goal, resume=nothing, mesh=mesh)
                for mesh in (None, Mesh(jax.devices("cpu")[:3], "x"))
            )
            assert alone == shared and alone.weight == alone.witness.sum()

    def test_an_interrupt_keeps_what_was_found(self, job, monkeypatch):
        calls = iter(range(2))

        def step(*args, f=_search._step, **options):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            return f(*args, **options)

        monkeypatch.setattr(_search, "batch_for", lambda *_: 16)
        with monkeypatch.context() as patch, pytest.warns(UserWarning, match="resume="):
            patch.setattr(_search, "_step", step)
            part = codes.distance_search(*job, 500)
        assert 0 < part.trials < 500 and part == codes.distance_search(*job, part.trials)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda key: codes.logicals(HAMMING, [[1]]), ValueError, "one length"),
        (lambda key: codes.distance_bound(HAMMING, [[1]], key, 1), ValueError, "the 7 columns"),
        (lambda key: codes.distance_bound(HAMMING, None, key, 0), ValueError, "trials must be"),
        (
            lambda key: jax.jit(lambda: codes.distance_search(HAMMING, None, key, 1))(),
            TypeError,
            "host",
        ),
        (
            lambda key: codes.distance_search(
                HAMMING, None, key, 9, resume=codes.DistanceSearch(1, np.eye(7, dtype=int)[0], 1)
            ),
            ValueError,
            "another code",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(jax.random.key(0))
