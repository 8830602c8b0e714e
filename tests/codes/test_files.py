"""alist files, Stim's models, and sinter."""

import jax
import numpy as np
import pytest

from jaxalg import codes, gf2
from tests.codes import examples
from tests.codes.examples import HAMMING

H = np.array([[1, 1, 0, 1], [0, 1, 0, 0]])
TEXT = "4 2\n2 3\n1 2 0 1\n3 1\n1 0\n1 2\n0 0\n1 0\n1 2 4\n2 0 0\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "h.alist").write_bytes(text.encode() if isinstance(text, str) else text)
        return codes.read_alist(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "4 2\n2 3\n1 2 0 1\n3 1\n1\n2 1\n\n1\n4 1 2\n2",
        TEXT.replace("\n", " \r\n\r\n").replace(" ", "\t"),
        TEXT.replace("\n", "\r").replace(" ", ", "),
        TEXT.replace("\n", " "),
        "\ufeffAn LDPC code of 4 bits\n# N M\n" + TEXT.replace("\n", " % a comment\n"),
    ],
)
def test_files_as_people_save_them(text, read):
    assert read(text) == H


@pytest.mark.parametrize("name", ["h.alist", "h.alist.GZ"])
def test_round_trips(name, tmp_path):
    for h in H, HAMMING.T, np.zeros((0, 2), int), np.zeros((2, 2), int):
        codes.write_alist(tmp_path / name, h)
        assert codes.read_alist(tmp_path / name) == h
    codes.write_alist(tmp_path / "plain", H)
    assert (tmp_path / "plain").read_text() == TEXT


def test_either_size_may_come_first(tmp_path):
    codes.write_alist(path := tmp_path / "h.alist", H.T)
    assert codes.read_alist(path, columns_first=False) == H
    path.write_text(path.read_text().partition("#")[0])
    assert codes.read_alist(path, columns_first=True) == H.T
    with pytest.raises(ValueError, match="starts with its smaller size"):
        codes.read_alist(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends before"),
        ("999999999 2\n1 1", "ends before"),
        (TEXT[:-7], "add up to 8, but it lists 7"),
        (TEXT + "1", "lists 9"),
        (TEXT.replace("1 2 4", "1 2 3"), "list 3 of the first and list 1 of the second"),
        (TEXT.replace("1 2 4", "1 2 5"), "list 1 of its second half goes past 4"),
        (TEXT.replace("1 2 4", "1 2 2"), "repeats"),
        (TEXT.replace("1 2 4", "1 -2 4"), "line 9 holds '-2'"),
        (TEXT.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused(text, message, read):
    with pytest.raises(ValueError, match=rf"h\.alist.*{message}"):
        read(text)


def test_a_public_file(reference):
    h = codes.read_alist(reference("codes") / "wimax_576_0.5.alist.gz")
    assert (h.shape, gf2.row_weights(h).sum(), gf2.rank(h)) == ((288, 576), 1824, 288)


@pytest.fixture
def stim():
    return pytest.importorskip("stim")


def test_a_model_is_flattened_and_merged(stim):
    text = """
        error(0.1) D0 D1 ^ D1 L0
        error[a tag (0.5) D3](0.2) L0 D0
        error(0.3) D1 D1
        repeat 2 {
            error(0.01) D0 D1
            shift_detectors 1
        }
        detector D1
        logical_observable L1
    """
    model = codes.error_model(stim.DetectorErrorModel(text))
    assert model.h == [[1, 1, 0], [0, 1, 1], [0, 0, 1], [0, 0, 0]]
    assert model.observables == [[1, 0, 0], [0, 0, 0]]
    assert model.priors.tolist() == pytest.approx([0.26, 0.01, 0.01])
    with pytest.raises(TypeError, match="detector_error_model"):
        codes.error_model(stim.Circuit())


def test_a_model_keeps_every_bit_of_its_chances(stim, rng):
    model, chances = stim.DetectorErrorModel(), (10 ** -rng.uniform(0, 30, 50)).tolist()
    for k, chance in enumerate(chances):
        model.append("error", chance, [stim.target_logical_observable_id(k)])
    found = codes.error_model(model)
    assert found.priors.tolist() == chances and found.observables == gf2.eye(50)
    assert codes.error_model(stim.DetectorErrorModel("detector D1")).h.shape == (2, 0)


@pytest.mark.parametrize("p", [1e-3, 1e-5, 1e-6, 1e-8, 1e-12])
@pytest.mark.exhaustive
def test_every_single_fault_of_a_surface_code_is_corrected(p, stim):
    model = codes.error_model(examples.surface_circuit(3, p).detector_error_model())
    found = codes.decode(codes.decoder(model.h, model.priors), np.asarray(model.h).T)
    assert (gf2.matvec(model.observables, found.error) == np.asarray(model.observables).T).all()


@pytest.mark.exhaustive
def test_sinter_predicts_what_decode_does_with_one_program(stim, caplog):
    sinter, circuit = pytest.importorskip("sinter"), examples.surface_circuit(3, 0.02)
    model = codes.error_model(dem := circuit.detector_error_model())
    events = circuit.compile_detector_sampler(seed=0).sample(70)
    errors = codes.decode(codes.decoder(model.h, model.priors), events, legs=1).error
    expected, ours = gf2.matvec(model.observables, errors).tolist(), codes.SinterDecoder(legs=1)
    with jax.log_compiles():
        for shots in 0, 1, 33, 70:
            options = {"dem": dem, "decoder": "ours", "custom_decoders": {"ours": ours}}
            assert (
                sinter.predict_observables(dets=events[:shots], **options).tolist()
                == expected[:shots]
            )
    assert caplog.text.count("Finished XLA compilation") == 1


def test_sinter_refuses_files_that_do_not_fit(stim, tmp_path):
    (tmp_path / "dem").write_text("error(0.1) D0 L0"), (tmp_path / "events").write_bytes(b"\1")
    paths = {"dem_path": tmp_path / "dem", "dets_b8_in_path": tmp_path / "events"}
    paths |= {"obs_predictions_b8_out_path": tmp_path / "flips", "tmp_dir": tmp_path}
    for shots, detectors, message in (2, 1, "has 1 shots"), (1, 2, r"number \(1, 1\)"):
        with pytest.raises(ValueError, match=message):
            codes.SinterDecoder().decode_via_files(
                num_shots=shots, num_dets=detectors, num_obs=1, **paths
            )


@pytest.mark.parametrize(
    "events", [np.zeros((1, 10), np.uint8), np.zeros((1, 1), np.uint8), np.zeros((1, 2), bool)]
)
def test_sinter_refuses_events_that_are_not_packed_for_its_model(events, stim):
    dem = stim.DetectorErrorModel("error(0.1) D0 L0\nerror(0.1) D9 L0")
    compiled = codes.SinterDecoder().compile_decoder_for_dem(dem=dem)
    with pytest.raises(ValueError, match=r"uint8 of shape \(shots, 2\)"):
        compiled.decode_shots_bit_packed(bit_packed_detection_event_data=events)


@pytest.mark.exhaustive
def test_sinter_collects_with_our_decoder(stim):
    sinter = pytest.importorskip("sinter")
    circuit = stim.Circuit.generated(
        "surface_code:rotated_memory_x", distance=3, rounds=3, after_clifford_depolarization=0.005
    )
    model = codes.error_model(circuit.detector_error_model(decompose_errors=True))
    assert codes.distance_bound(model.h, model.observables, jax.random.key(0), 20).weight == 3
    stats = sinter.collect(
        num_workers=1,
        tasks=[sinter.Task(circuit=circuit)],
        decoders=["jaxalg", "vacuous"],
        custom_decoders={"jaxalg": codes.SinterDecoder(sweep=5)},
        max_shots=3000,
    )
    errors = {x.decoder: x.errors for x in stats}
    assert 5 * errors["jaxalg"] < errors["vacuous"]
