"""Bounds on the distance of the [[682, 20, 22]] code, and decoding of the gross code's circuit.

As a command, it counts the logical errors of `decode`, and of PyMatching on a surface code.
"""

import argparse
import functools
import importlib.util
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse

from benchmarks.data import DATA
from benchmarks.timer import INT32_OPS_PER_SECOND, Case
from jaxalg import codes, gf2
from jaxalg.codes._matrices import on_host
from jaxalg.codes._ordering import orders_of
from jaxalg.codes._relay import relay
from tests.codes import examples

PEER_SECONDS = 5  # after which `ldpc` gets no more shots
SHARED_WORDS_PER_SECOND = INT32_OPS_PER_SECOND / 2  # 32 banks on each SM


def _long_code() -> tuple[str, Any, Any]:
    if (path := DATA / "codes/distance.npz").exists():
        known = np.load(path)
        return "[[682,20,22]]", *(
            examples.from_lists(known[f"gb682_{x}"], 682) for x in ("hx", "hz")
        )
    exponents = np.random.default_rng(0).choice(341, (2, 4), replace=False)
    return "a stand-in of 682", *examples.bicycle(*(gf2.circulant(341, x) for x in exponents))


class Model(NamedTuple):
    name: str
    h: Any  # SciPy's
    priors: np.ndarray
    logicals: gf2.BitMatrix

    @classmethod
    def of(cls, name: str, model: codes.ErrorModel) -> "Model":
        return cls(name, on_host("h", model.h), np.asarray(model.priors), model.observables)

    def sampled(self, shots: int) -> tuple[np.ndarray, np.ndarray]:
        """Syndromes, and the logical flips of their errors."""
        rng = np.random.default_rng(0)
        hit = [rng.choice(shots, k, replace=False) for k in rng.binomial(shots, self.priors)]
        starts = np.cumsum([0, *map(len, hit)])
        ones = np.ones(starts[-1], np.uint8), np.concatenate(hit), starts
        errors = scipy.sparse.csc_array(ones, (shots, len(hit))).tocsr()
        syndromes, flips = (errors @ x.T for x in (self.h, on_host("logicals", self.logicals)))
        return syndromes.toarray() & 1, flips.toarray() & 1

    def predictor(self, **options: Any) -> Callable[[Any], tuple[jax.Array, jax.Array]]:
        """From syndromes to the logical flips, and the iterations."""
        decoder = codes.decoder(self.h, self.priors)

        def predict(syndromes: Any) -> tuple[jax.Array, jax.Array]:
            decoded = codes.decode(decoder, syndromes, **options)
            return gf2.matvec(self.logicals, decoded.error), decoded.iterations

        return jax.jit(predict)


def _z_detectors() -> Model:
    if (path := DATA / "codes/osd_dem_144_12_12.npz").exists():
        name, (h, priors, logicals) = "Z detectors", examples.error_model(np.load(path))
    else:
        rng, name, priors = np.random.default_rng(0), "a stand-in", np.full(8784, 0.002)
        near = np.sort(rng.integers(0, 792, 8784))[:, None] + rng.integers(0, 144, (8784, 6))
        lists = np.where(np.arange(6) < rng.integers(3, 7, (8784, 1)), near, -1)
        h, logicals = examples.from_lists(lists, 936).T, rng.integers(0, 2, (12, 8784))
    return Model(name, scipy.sparse.csc_array(h), priors, gf2.pack(logicals))


ALL_DETECTORS = DATA / "codes/relay/gross_xyz_p003.npz"


def _all_detectors() -> Model:
    return Model.of("all detectors", examples.circuit_model(np.load(ALL_DETECTORS)))


def _distance(trials: int) -> Case:
    name, hx, hz = _long_code()
    found, h = codes.logicals(hx, hz), hx if isinstance(hx, gf2.BitMatrix) else gf2.pack(hx)
    logicals = found.x[: found.count]

    def is_right(bound: codes.DistanceBound) -> bool:
        w = bound.witness
        return bound.weight == w.sum() and (logicals @ w).any() and not (h @ w).any()

    return Case(
        f"`distance_bound`, {name}",
        lambda key: codes.distance_bound(h, logicals, jax.random.wrap_key_data(key), trials),
        (jax.random.key_data(jax.random.key(0)),),
        is_right,
        trials,
        "trials",
        trials * 341 * 682 * 12 / INT32_OPS_PER_SECOND,
        trials / 59_000 if jax.default_backend() == "gpu" else None,
        "`ris_gpu` on an L4",
    )


def _peer(h: Any, priors: np.ndarray, sweep: int | None) -> Any:
    """With its usual settings. Without a sweep it only propagates."""
    import ldpc

    options = {"error_channel": list(priors), "max_iter": 30, "schedule": "parallel"}
    options |= {"bp_method": "minimum_sum", "ms_scaling_factor": 0.625}
    if sweep is None:
        return ldpc.BpDecoder(scipy.sparse.csr_matrix(h), **options)
    options |= {"osd_method": "osd_cs" if sweep else "osd0", "osd_order": sweep}
    return ldpc.BpOsdDecoder(scipy.sparse.csr_matrix(h), **options)


def _ldpc(h: Any, priors: np.ndarray, syndromes: Any, sweep: int, whole: bool) -> Any:
    """Its time for all these shots, from as many as it does in a few seconds.

    Its OSD cannot be called alone, so for that the time of its propagation is subtracted.
    """
    if not importlib.util.find_spec("ldpc"):
        return {}

    def seconds(decoder: Any) -> np.ndarray:
        times: list[float] = []
        for syndrome in np.asarray(syndromes):
            start = time.perf_counter()
            decoder.decode(syndrome)
            times.append(time.perf_counter() - start)
            if sum(times) > PEER_SECONDS:
                break
        return np.array(times)

    both = seconds(_peer(h, priors, sweep))
    first = 0 if whole else seconds(_peer(h, priors, None))[: len(both)].mean()
    return {"`ldpc`, with one core": len(syndromes) * (both.mean() - first)}


def _decoding(
    model: Model, shots: int, *efforts: dict[str, int], with_peer: bool = True
) -> Iterator[Case]:
    """The floor counts a word of shared memory for each edge, each way, in each iteration."""
    syndromes, flips = model.sampled(shots)
    for effort in efforts:
        predict = model.predictor(**effort)
        iterations = int(np.asarray(predict(syndromes)[1]).sum())
        options = "".join(f" with `{name}={x}`" for name, x in effort.items())
        yield Case(
            f"`decode`{options}, {model.name}, {shots} shots in {iterations} iterations",
            predict,
            (syndromes,),
            lambda found: (found[0] != flips).any(axis=1).mean() < 0.05,
            shots,
            "shots",
            2 * model.h.nnz * iterations / SHARED_WORDS_PER_SECOND,
            peers=lambda x: _ldpc(model.h, model.priors, x, 0, True) if with_peer else {},
        )


def _ordered_statistics(model: Model, shots: int, swept: int) -> Iterator[Case]:
    """The floors count the transform once, and a reduced column for each step and candidate."""
    decoder, packed = codes.decoder(model.h, model.priors), gf2.pack(model.h)
    syndromes, effort = model.sampled(shots)[0], np.array([10, 0, 1], np.int32)
    keys, converged, _ = jax.jit(relay)(decoder._graph, syndromes, decoder._ratios[None], effort)
    hard, orders = (
        np.flatnonzero(np.asarray(converged) == 0),
        jax.jit(orders_of)(keys, converged),
    )

    def case(title: str, own: np.ndarray, floor: float, sweep: int) -> Case:
        return Case(
            f"{title}, {model.name}, {len(own)} shots",
            functools.partial(codes.osd, model.h, costs=-np.log(model.priors), sweep=sweep),
            (syndromes[own], orders[own]),
            lambda found: (gf2.matvec(packed, found.error) == syndromes[own]).all(),
            len(own),
            "shots",
            len(own) * floor / SHARED_WORDS_PER_SECOND,
            peers=lambda *_: _ldpc(model.h, model.priors, syndromes[own], sweep, False),
        )

    words = -(-len(packed) // 32)
    yield case("`osd`", hard, len(packed) * words, 0)
    yield case("`osd` with `sweep=10`", hard[:swept], 2 * model.h.nnz * words, 10)


def cases(full: bool) -> Iterator[Case]:
    yield _distance(2**19 if full else 2**9)
    yield from _decoding(_z_detectors(), 10**6 if full else 500, {}, {"solutions": 1}, {"legs": 0})
    if ALL_DETECTORS.exists() and importlib.util.find_spec("stim"):
        yield from _decoding(_all_detectors(), 10**4 if full else 10, {}, with_peer=False)
    yield from _ordered_statistics(_z_detectors(), *(2**15, 2**12) if full else (2**7, 2**4))


def _matchers(circuit: Any) -> dict[str, Callable[[Any], Any]]:
    if not importlib.util.find_spec("pymatching"):
        return {}
    import pymatching

    def matcher(**options: bool) -> Callable[[Any], Any]:
        model = circuit.detector_error_model(decompose_errors=True)
        matching = pymatching.Matching.from_detector_error_model(model, **options)
        return lambda syndromes: [matching.decode_batch(syndromes, **options)]

    return {"PyMatching": matcher(), "PyMatching, correlated": matcher(enable_correlations=True)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.codes", description=__doc__)
    parser.add_argument("shots", type=int)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--all-detectors", action="store_true")
    which.add_argument("--surface", nargs=2, type=float, metavar=("DISTANCE", "P"))
    options, peers = parser.parse_args(), {}
    if options.surface:
        circuit = examples.surface_circuit(int(options.surface[0]), options.surface[1])
        model = Model.of("a surface code", codes.error_model(circuit.detector_error_model()))
        peers = _matchers(circuit)
    else:
        model = _all_detectors() if options.all_detectors else _z_detectors()
    syndromes, flips = model.sampled(options.shots)
    efforts: list[dict[str, int]] = [{}, {"solutions": 1}, {"legs": 0}]
    for who, predict in (
        {f"decode with {x}": model.predictor(**x) for x in efforts} | peers
    ).items():
        failed = (np.asarray(predict(syndromes)[0]) != flips).any(axis=1).sum()
        start = time.perf_counter()
        jax.block_until_ready(predict(syndromes))
        each = (time.perf_counter() - start) / options.shots
        print(f"{model.name}, {who}: {failed} of {options.shots} fail, at {1e6 * each:.3g} µs each")


if __name__ == "__main__":
    main()
