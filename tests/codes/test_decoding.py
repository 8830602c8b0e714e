"""Ordered statistics and Relay-BP, against their definitions, against `ldpc` and against IBM."""

import functools
import itertools
import pickle
import re
import tracemalloc

import jax
import numpy as np
import pytest
import scipy.sparse

from jaxalg import codes, gf2
from jaxalg.codes import _priors, _shots
from jaxalg.testing import assert_backends_identical
from tests import compiler, tiers
from tests.codes import examples, plain
from tests.codes.examples import HAMMING, bits
from tests.tiers import smoke

BACKENDS = "portable", "gpu"


def awkward(rng, m=37, n=90):
    """With dependent and empty rows, a heavy row, and empty, heavy and equal columns."""
    h = (rng.random((m, n)) < 3 / m).astype(np.uint8)
    h[0], h[:, 5] = rng.integers(0, 2, n), rng.integers(0, 2, m)
    h[1], h[2] = h[3] ^ h[4], 0
    h[:, 6], h[:, 7] = 0, h[:, 8]
    return h


def syndromes_for(h, rng, shots=12):
    """The first is zero, and no error has the second."""
    syndromes = np.array(examples.sampled(h, rng.random((shots, 1)) / 8, shots, rng)[1])
    syndromes[0], syndromes[1, 2] = 0, 1
    return syndromes


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("sweep", "n"), [tiers.plain(0, 90), (1, 90), tiers.plain(5, 90), (30, 45), (3, 20)]
)
def test_osd_follows_its_definition(sweep, n, rng, backend):
    h = awkward(rng, n=n)
    syndromes, orders = syndromes_for(h, rng), rng.permuted(np.tile(np.arange(n), (12, 1)), axis=1)
    costs = rng.choice([0, 1, 1, 2, 2.5, 7, np.inf], (12, n))  # whose sums are exact, and often tie
    found = codes.osd(h, syndromes, orders, costs=costs, sweep=sweep)
    expected = [plain.osd(h, *shot, sweep) for shot in zip(syndromes, orders, costs, strict=True)]
    assert found.ok.tolist() == [x is not None for x in expected]
    assert found.error.tolist() == [[0] * n if x is None else x.tolist() for x in expected]


def assert_follows_its_definition(h, priors, syndromes, sweep=0, **effort):
    found = jax.device_get(codes.decode(codes.decoder(h, priors), syndromes, sweep=sweep, **effort))
    likeliest, chances = priors > 0.5, np.minimum(priors, 1 - priors)
    with np.errstate(divide="ignore"):
        nats = np.log((1 - chances) / chances)
    costs = np.minimum(np.rint(4096 * nats), 2**29)
    for k, syndrome in enumerate((syndromes + h @ likeliest) % 2):
        solution, iterations, order = plain.relay(h, costs, syndrome, **effort)
        error = plain.osd(h, syndrome, order, costs, sweep) if solution is None else solution
        assert (found.converged[k], found.ok[k]) == (solution is not None, error is not None)
        assert found.iterations[k] == iterations
        if error is None:
            assert not found.error[k].any() and found.cost[k] == np.inf
            continue
        singles = [x for x in np.eye(len(priors), dtype=int) if (h @ x == syndrome).all()]
        error = min([error, *singles], key=lambda x: min(costs @ x, 2**29))
        assert found.cost[k] == pytest.approx(nats[error == 1].sum(), rel=1e-4, abs=1e-2)
        assert (h @ found.error[k] % 2 == syndromes[k]).all()
        assert sweep or (found.error[k] ^ likeliest == error).all()  # ties may round either way
    return found


class TestDecode:
    BACKENDS = "portable", "serial", "gpu"

    @pytest.mark.exhaustive
    @pytest.mark.parametrize(
        ("iterations", "legs", "solutions", "sweep"),
        [smoke(5, 3, 2, 0), (14, 0, 3, 0), (4, 6, 1, 0), (0, 1, 1, 4)],
    )
    def test_follows_its_definition(self, iterations, legs, solutions, sweep, rng, backend):
        h, priors = awkward(rng), 2.0 ** -rng.integers(3, 7, 90)
        priors[10:15] = 0, 0.5, 0.5, 0.75, 1e-20
        h[9] = np.arange(90) == 10  # so that the last column of the order is needed
        effort = {"iterations": iterations, "legs": legs, "solutions": solutions, "sweep": sweep}
        found = assert_follows_its_definition(h, priors, syndromes_for(h, rng, 40), **effort)
        assert not iterations or 5 < found.converged.sum() < 38

    @pytest.mark.exhaustive
    @pytest.mark.parametrize("m", [tiers.on("serial gpu", 224), 300])
    def test_a_column_in_every_check_does_not_overflow(self, m, rng, backend):
        h = np.c_[np.ones((m, 1), int), np.eye(m, dtype=int)]
        syndromes = np.uint8(rng.random((4, m)) < [[0.01], [0.4], [0.6], [1]])
        priors = np.r_[0.01, [1e-9] * m]
        assert_follows_its_definition(h, priors, syndromes, iterations=3, legs=1, solutions=2)


@pytest.mark.exhaustive
def test_priors_for_each_shot_are_those_of_a_decoder_for_each(rng):
    h, priors = awkward(rng), rng.choice([0, 0.02, 0.02, 0.05, 0.5, 0.9, 1], (3, 1, 90))
    syndromes = syndromes_for(h, rng, 4)
    alone = [codes.decode(codes.decoder(h, x), syndromes) for x in priors[:, 0]]
    expected = jax.tree.map(lambda *x: np.stack(x), *alone)
    assert codes.decode(codes.decoder(h, 0.3), syndromes, priors=priors) == expected


@pytest.mark.exhaustive
def test_traced_priors_give_the_same_bits_or_are_flagged(rng):
    h, priors = awkward(rng), rng.random((5, 90)) / 9
    syndrome, priors[1:, 7] = syndromes_for(h, rng)[2], [np.nan, -1e-320, 1.5, np.inf]
    found = jax.vmap(lambda x: codes.decode(codes.decoder(h, x), syndrome))(priors)
    assert jax.tree.map(lambda x: x[0], found) == codes.decode(
        codes.decoder(h, priors[0]), syndrome
    )
    assert not (found.ok[1:].any() or found.converged[1:].any() or found.error[1:].any())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ratios_are_logarithms_with_the_same_bits_on_host_and_device(dtype, rng, backend):
    tiny = np.finfo(dtype).tiny
    small = np.exp(np.log(tiny) * rng.random(2000) ** 4)
    priors = np.r_[small, 1 - small, 0.5, 0, -0.0, 1].astype(dtype)
    on_host = np.asarray(_priors.ratios_of(priors))
    with np.errstate(divide="ignore"):
        exact = 4096 * (np.log1p(-abs(priors), dtype=float) - np.log(abs(priors), dtype=float))
    assert abs(on_host - exact.clip(-(2**29), 2**29)).max() < 0.51
    priors = np.r_[priors, dtype(tiny / 8)]
    assert (jax.jit(_priors.ratios_of)(priors) == _priors.ratios_of(priors)).all()
    assert 0 < _priors.ratios_of(priors)[-1] < 2**22


def test_host_priors_keep_their_precision_in_32_bit_mode():
    with jax.enable_x64(False):
        for n in 2, 2**17:
            ratios = _priors.ratios_of(np.resize([1e-60, 1 - 1e-12], n))
            assert (ratios[:2] / 4096).tolist() == pytest.approx([138.155, -27.631], abs=1e-3)


def test_the_default_legs_are_few_where_no_fault_meets_over_four_checks():
    def legs(weight, n):
        return codes.decoder(np.ones((weight, n), int), 0.01).legs

    assert [legs(4, 9000), legs(5, 100), legs(5, 9000), legs(5, 30000)] == [8, 8, 140, 300]


def test_the_program_does_not_grow_with_the_different_weights_of_rows():
    def equations(weights):
        decoder = codes.decoder(np.arange(160) < weights[:, None], 0.01)
        return str(jax.make_jaxpr(codes.decode)(decoder, np.zeros(40, bool))).count(" = ")

    assert equations(4 * np.arange(1, 41)) == equations(np.full(40, 80))


@pytest.mark.exhaustive
def test_no_loop_copies_the_rows_of_all_shots(rng):
    program = jax.jit(codes.decode).lower(
        codes.decoder(awkward(rng), 0.1), np.zeros((1234, 37), bool)
    )
    loops, entry = program.compile().as_text().split("\nENTRY")
    assert "[1234,90]" in entry and not re.findall(r"\[1234,90\]\S* copy\(", loops)


def test_a_batch_of_decoders_is_pickled():
    decoders = [codes.decoder(h, p) for h, p in [(HAMMING, 0.1), (HAMMING[:, ::-1], 0.2)]]
    batch = jax.tree.map(lambda *x: np.stack(x), *decoders)
    assert pickle.loads(pickle.dumps(batch)) == batch


@pytest.mark.parametrize(("iterations", "sweep"), [(0, 2), (80, 0)])
def test_priors_from_0_to_1_against_brute_force(iterations, sweep, rng, backend):
    """With two free columns, a sweep of 2 sees every error that has the syndrome."""
    errors, syndromes = (np.array(list(itertools.product((0, 1), repeat=k))) for k in (7, 5))
    h = np.c_[np.tri(5, dtype=int), [[1, 0], [1, 1], [0, 1], [1, 0], [1, 1]]]
    for _ in range(30):
        priors = rng.choice([0, 1, 0.5, 0.999, 1e-3, *rng.random(5)], 7)
        decoded = codes.decode(
            codes.decoder(h, priors), syndromes, iterations=iterations, sweep=sweep
        )
        found = np.asarray(decoded.error)
        ours, chances = (np.where(x, priors, 1 - priors).prod(axis=1) for x in (found, errors))
        best = np.array([chances[(errors @ h.T % 2 == s).all(axis=1)].max() for s in syndromes])
        assert decoded.ok.all() and (found @ h.T % 2 == syndromes).all()
        assert ((ours > 0) == (best > 0)).all()
        assert not sweep or ours == pytest.approx(best, rel=2e-3)


@pytest.mark.exhaustive
def test_a_certain_column_stays_last_however_hard_its_checks_push():
    """Nine checks would rather have the certain column than the nine doubtful ones."""
    h = np.block([[np.ones((9, 2), int), np.eye(9, dtype=int)], [0, 1, *[0] * 9]])
    h = np.r_[np.c_[h, np.zeros((10, 2), int)], [[0] * 11 + [1, 1]]]
    decoder = codes.decoder(h, [0, 0.1, *[1e-9] * 9, 0.1, 0.1])
    assert codes.decode(decoder, [1] * 9 + [0, 1]).error[0] == 0


@pytest.mark.parametrize("sweep", [0, tiers.exhaustive(4)])
@tiers.not_on_gpu
def test_every_single_fault_is_corrected(sweep, backend):
    ring, one = gf2.circulant(5, [0, 1]), gf2.eye(5)
    a, b = gf2.kron(ring, one), gf2.kron(one, ring)
    h, faults = np.asarray(gf2.concatenate([a, b], axis=1)), np.eye(50, dtype=np.uint8)
    for usual in np.zeros(50, np.uint8), np.uint8(np.arange(50) % 3 == 0):
        decoder = codes.decoder(h, np.where(usual, 0.99, 0.01))
        errors = faults ^ usual
        assert (codes.decode(decoder, errors @ h.T % 2, sweep=sweep).error == errors).all()


@pytest.mark.parametrize("put", [np.asarray, jax.numpy.asarray], ids=["host", "device"])
def test_costs_of_any_scale_are_compared(put, backend):
    h, costs = [[1, 0, 1, 1], [0, 1, 1, 0]], np.array([2.0, 2, 3, 9])
    rows = [scale * costs for scale in (1e-300, 1e-40, 1, 1e38, 1e39, 1e300)]
    rows += [[1e39, 1, 3, 1], [1, 1, 1.5, 1e300], [1e39, 1e39, 1.5e39, 1e39], [1e-300, 2, 1, 9]]
    found = codes.osd(h, [1, 1], range(4), costs=put(np.array(rows)), sweep=1)
    assert found.error.tolist() == [
        [0, 0, 1, 0],
        *[[0, 0, 1, 0]] * 5,
        [0, 1, 0, 1],
        *[[0, 0, 1, 0]] * 3,
    ]


def test_a_device_cost_that_is_none_is_flagged():
    costs = jax.numpy.array([[1.0] * 7, [-1.0] * 7, [np.nan] * 7])
    found = codes.osd(HAMMING, [0, 0, 1], range(7), costs=costs, sweep=3)
    assert found.ok.tolist() == found.error.any(axis=1).tolist() == [True, False, False]


def test_a_sparse_matrix_is_never_made_dense():
    def peak_of(call, rows):
        tracemalloc.start()
        try:
            call(scipy.sparse.eye_array(rows, 2**15, dtype=int))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def refused(h):
        for call in lambda: codes.decoder(h, 0.1), lambda: codes.osd(h, [0], [0]):
            with pytest.raises(ValueError, match="65536"):
                call()

    assert peak_of(refused, 2**16 + 1) < 2**22
    assert peak_of(lambda h: codes.decoder(h, 0.1), 2**16) < 2**26


def test_repeated_entries_of_a_sparse_matrix_add_up():
    places = [0, 0, 0, 1, 1], [0, 0, 1, 1, 0]
    for data in [1, 1, 3, -1, 256], [True, True, False, True, False]:
        h = scipy.sparse.coo_array((data, places))
        assert codes.decoder(h, 0.1) == codes.decoder(gf2.pack(h), 0.1)


@pytest.mark.exhaustive
def test_certain_priors_are_kept():
    decoder = codes.decoder([[1, 1, 0], [0, 1, 1]], [0, 0.01, 1])
    assert codes.decode(decoder, [[1, 0], [0, 1]]).error.tolist() == [[0, 1, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, scipy.sparse.csr_matrix, gf2.pack, jax.numpy.asarray, lambda h: 3 * h + 2],
)
def test_any_form_of_matrix(form):
    syndromes = HAMMING.T.astype(bool)
    assert (
        codes.osd(form(HAMMING), syndromes, range(7), sweep=1).error == np.eye(7, dtype=np.uint8)
    ).all()
    assert codes.decoder(form(HAMMING), 0.1) == codes.decoder(HAMMING, [0.1] * 7)


@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (2, 3)])
@pytest.mark.parametrize("batch", [(0,), (2, 1)])
def test_empty_matrices_and_batches(shape, batch):
    h, syndromes = np.zeros(shape, int), np.ones((*batch, shape[0]), int)
    for found in (
        codes.osd(h, syndromes, np.arange(shape[1])),
        codes.decode(codes.decoder(h, 0.1), syndromes),
    ):
        assert found.error.shape == (*batch, shape[1]) and not found.error.any()
        assert np.array_equal(found.ok, np.full(batch, shape[0] == 0))


@pytest.mark.exhaustive
@tiers.not_on_gpu
def test_chunks_and_a_traced_matrix_change_nothing(rng, backend, monkeypatch):
    h = awkward(rng)
    syndromes, orders = syndromes_for(h, rng, 11), np.argsort(rng.random((11, 90)))

    def both(matrix, syndromes):
        found = codes.osd(matrix, syndromes, orders, costs=np.arange(90), sweep=2)
        decode = functools.partial(codes.decode, codes.decoder(h, 0.05), syndromes, iterations=4)
        return found, decode(), decode(priors=orders / 150)

    whole = both(h, syndromes)
    monkeypatch.setattr(_shots, "CHUNK", 4000)
    assert jax.jit(both)(h, syndromes.astype(np.int16)) == whole


def test_a_device_order_that_is_none_still_gives_the_syndrome():
    orders = jax.numpy.array([[6, 6, -1, 99, 0, 1, 6], [0, 0, 0, 0, 7, 7, 7]])
    found = codes.osd(HAMMING, [0, 0, 1], orders, sweep=3)
    assert found.error.tolist() == [[1, 1, 0, 0, 0, 0, 1], [0] * 7]


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", [tiers.on("portable", "gross_capacity"), "dem_144_12_12"])
def test_the_results_of_ldpc(name, reference, backend):
    known = reference(f"codes/osd_{name}.npz")
    (h, priors, logicals), (m, n) = examples.error_model(known), known["shape"]
    syndromes, costs = bits(known["syndromes"], m), -np.log(priors)
    osd = functools.partial(codes.osd, h, syndromes[known["shots"]], known["order"], costs=costs)
    assert (osd().error == bits(known["osd0"], n)).all()
    swept = np.asarray(osd(sweep=10).error)
    assert (swept @ h.T % 2 == syndromes[known["shots"]]).all()
    np.testing.assert_allclose(swept @ costs, bits(known["cs10"], n) @ costs, rtol=1e-12)

    found = codes.decode(codes.decoder(h, priors), syndromes, legs=0)
    guesses = np.asarray(found.error) @ logicals.T % 2, bits(known["osd0_observables"], 12)
    ours, theirs = ((x != bits(known["observables"], 12)).any(axis=1).sum() for x in guesses)
    assert found.ok.all() and ours <= theirs + 2 * np.sqrt(theirs + 1)


@pytest.mark.exhaustive
@pytest.mark.parametrize("solutions", [1, 3])
def test_the_known_answers_of_relay_in_integers(solutions, reference, backend):
    model = reference("codes/osd_dem_144_12_12.npz")
    known, (h, priors, _) = (
        reference("codes/relay/relay_int_vectors.npz"),
        examples.error_model(model),
    )
    syndromes = bits(model["syndromes"][:24], len(h))
    found = codes.decode(codes.decoder(h, priors), syndromes, solutions=solutions)
    assert (found.error == bits(known[f"error_{solutions}"], len(priors))).all()
    assert (4096 * found.cost).tolist() == known[f"cost_{solutions}"].tolist()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["gross_z_p004", "gross_xyz_p003"])
@pytest.mark.backends("gpu")  # a CPU takes minutes, and has the known answers above
def test_it_fails_no_more_often_than_ibms_relay(name, reference, backend):
    pytest.importorskip("stim")
    known = reference(f"codes/relay/{name}.npz")
    model, truth = examples.circuit_model(known), bits(known["observables"], 12)
    found = codes.decode(
        codes.decoder(model.h, model.priors), bits(known["syndromes"], len(model.h))
    )
    guesses = (
        np.asarray(gf2.matvec(model.observables, found.error)),
        bits(known["relay_observables"], 12),
    )
    ours, theirs = ((x != truth).any(axis=1).sum() for x in guesses)
    assert found.ok.all() and ours <= theirs + np.sqrt(theirs)


@pytest.mark.gpu
@pytest.mark.parametrize(("m", "n", "sweep"), [(700, 1500, 7), (1700, 66000, 2), (2100, 120001, 0)])
def test_devices_agree(m, n, sweep, rng):
    """The last two need 32 bits to number their columns. The last outgrows shared memory."""
    weights = rng.choice([1, 2, 3, 3, 6, 11], n)
    places = rng.integers(0, m, weights.sum()), np.repeat(np.arange(n), weights)
    h = scipy.sparse.csc_array((np.ones(weights.sum(), np.uint8), places), (m, n))
    priors = rng.uniform(0.2, 1, n) * m / n / 10
    shots = 600 if m < 1000 else 30
    syndromes = examples.sampled(h, priors * 3 * rng.random((shots, 1)) ** 4, shots, rng)[1]
    decode = functools.partial(codes.decode, iterations=8, legs=2, sweep=sweep)
    found = assert_backends_identical(decode, codes.decoder(h, priors), syndromes)
    assert 0 < found.converged.mean() < 1


@pytest.mark.gpu
def test_long_chunks_change_nothing(rng, monkeypatch):
    h = awkward(rng)
    decoder, syndromes = codes.decoder(h, 0.05), syndromes_for(h, rng, 1024)
    whole = codes.decode(decoder, syndromes)
    monkeypatch.setattr(_shots, "CHUNK", 1000 * sum(h.shape))
    assert codes.decode(decoder, syndromes.astype(bool)) == whole


@pytest.mark.compiler
def test_a_million_shots_need_little_memory(rng):
    h = examples.from_lists(rng.integers(0, 936, (8784, 4)), 936).T
    decode = jax.vmap(functools.partial(codes.decode, codes.decoder(h, 0.003)))
    syndromes = jax.ShapeDtypeStruct((10**6, 936), bool)
    assert compiler.executable(decode, syndromes).memory_analysis().temp_size_in_bytes < 2.5e9


def decode_zeros(**options):
    return codes.decode(codes.decoder(HAMMING, 0.1), np.zeros((2, 3), int), **options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: codes.decoder(HAMMING, np.nan), ValueError, "NaN"),
        (
            lambda: codes.decoder(HAMMING, jax.numpy.nan * jax.numpy.ones(7)),
            ValueError,
            "NaN",
        ),
        (lambda: codes.decoder(HAMMING, 1.5), ValueError, "from 0 to 1"),
        (lambda: codes.decoder(HAMMING, [-0.1] * 7), ValueError, "from 0 to 1"),
        (lambda: codes.decoder(HAMMING, [0.1] * 3), ValueError, r"shape \(7,\)"),
        (lambda: codes.decoder(HAMMING * 1.0, 0.1), TypeError, "h is no matrix of bits"),
        (lambda: codes.decoder(HAMMING[None], 0.1), ValueError, "one matrix"),
        (lambda: codes.decoder(gf2.zeros((2**16 + 1, 1)), 0.1), ValueError, "65536"),
        (lambda: jax.jit(codes.decoder)(HAMMING, 0.1), TypeError, "host step"),
        (lambda: codes.decode(HAMMING, [0] * 3), TypeError, "codes.decoder"),
        (lambda: codes.decode(codes.decoder(HAMMING, 0.1), [0] * 7), ValueError, r"\(\.\.\., 3\)"),
        (
            lambda: decode_zeros(priors=[0.1] * 3),
            ValueError,
            r"priors must have shape \(\.\.\., 7\)",
        ),
        (lambda: decode_zeros(priors=[[0.1] * 7] * 3), ValueError, "broadcast"),
        (lambda: decode_zeros(priors=[2] * 7), ValueError, "from 0 to 1"),
        (lambda: decode_zeros(legs=-1), ValueError, "legs must be"),
        (lambda: decode_zeros(solutions=0), ValueError, "solutions must be"),
        (lambda: codes.osd(HAMMING, [0.0] * 3, range(7)), TypeError, "must hold integers"),
        (lambda: codes.osd(HAMMING, [0] * 3, range(6)), ValueError, "order must have shape"),
        (lambda: codes.osd(HAMMING, [0] * 3, [0] * 7), ValueError, "each column from 0 to 6 once"),
        (lambda: codes.osd(HAMMING, [0] * 3, range(1, 8)), ValueError, "each column"),
        (lambda: codes.osd(HAMMING, [0] * 3, range(7), costs=[-1] * 7), ValueError, "negative"),
        (lambda: codes.osd(HAMMING, [0] * 3, range(7), sweep=-1), ValueError, "sweep must be"),
        (lambda: codes.osd(HAMMING, [[0] * 3] * 2, [range(7)] * 3), ValueError, "broadcast"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
