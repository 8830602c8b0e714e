"""Codes, from the reference data and from their definitions."""

import itertools
import lzma

import numpy as np

from jaxalg import codes, gf2

HAMMING = np.array([[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]], np.uint8)


def bits(packed, count):
    return np.unpackbits(packed, axis=-1, count=count, bitorder="little")


def from_lists(lists, length):
    """A row for each list of places, which -1 pads."""
    rows = np.zeros((len(lists), length + 1), np.uint8)
    np.put_along_axis(rows, lists.astype(int), 1, axis=1)
    return rows[:, :-1]


def error_model(known):
    """The checks, the priors and the logicals in a file on decoding."""
    m, n = known["shape"]
    priors = known["prior_values"][known["prior_index"]]
    return from_lists(known["h_columns"].T, m).T, priors, bits(known["logicals"], n)


def circuit_model(known):
    """The `ErrorModel` of a file on Relay-BP: its circuit, with only some of the detectors."""
    import stim

    whole = stim.Circuit(lzma.decompress(known["circuit_xz"].tobytes()).decode()).flattened()
    detectors, wanted, circuit = itertools.count(), set(known["detectors"].tolist()), stim.Circuit()
    for operation in whole:
        if operation.name != "DETECTOR" or next(detectors) in wanted:
            circuit.append(operation)
    return codes.error_model(circuit.detector_error_model())


def surface_circuit(distance, p):
    import stim

    noise = "after_clifford_depolarization", "before_round_data_depolarization"
    noise += "before_measure_flip_probability", "after_reset_flip_probability"
    sizes = {"distance": distance, "rounds": distance}
    return stim.Circuit.generated(
        "surface_code:rotated_memory_z", **sizes, **dict.fromkeys(noise, p)
    )


def bicycle(a, b):
    return gf2.concatenate([a, b], axis=1), gf2.concatenate([b.T, a.T], axis=1)


def gross():
    """The checks of the [[144, 12, 12]] code."""

    def polynomial(xs, ys):
        return gf2.kron(gf2.circulant(12, xs), gf2.eye(6)) + gf2.kron(
            gf2.eye(12), gf2.circulant(6, ys)
        )

    return bicycle(polynomial([3], [1, 2]), polynomial([1, 2], [3]))


def sampled(h, priors, shots, rng):
    """Errors, and their syndromes."""
    errors = (rng.random((shots, h.shape[1]), np.float32) < priors).astype(np.uint8)
    return errors, np.asarray(gf2.matvec(gf2.pack(h), errors))
