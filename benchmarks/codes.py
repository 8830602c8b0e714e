"""Bounds on the distance of the [[682, 20, 22]] code, and decoding of the gross code's circuit.

As a command, it counts the logical errors of `decode` and of `ldpc` on the same shots.
"""

import argparse
import functools
import importlib.util
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import scipy.sparse

from benchmarks.data import DATA
from benchmarks.timer import INT32_OPS_PER_SECOND, Case
from jaxalg import codes, gf2
from jaxalg.codes._propagation import propagate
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


def _model() -> tuple[str, np.ndarray, np.ndarray, np.ndarray]:
    """Its name, checks, priors and logicals."""
    if (path := DATA / "codes/osd_dem_144_12_12.npz").exists():
        return "the gross code's model", *examples.error_model(np.load(path))
    rng = np.random.default_rng(0)
    near = np.sort(rng.integers(0, 936 - 144, 8784))[:, None] + rng.integers(0, 144, (8784, 6))
    lists = np.where(np.arange(6) < rng.integers(2, 6, (8784, 1)), near, -1)
    h, logicals = examples.from_lists(lists, 936).T, rng.integers(0, 2, (12, 8784))
    return "a stand-in of 936 x 8784", h, np.full(8784, 0.004), logicals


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


def _peer(h: np.ndarray, priors: np.ndarray, sweep: int | None) -> Any:
    """With our settings. Without a sweep it only propagates."""
    import ldpc

    options = {"error_channel": list(priors), "max_iter": 30, "schedule": "parallel"}
    options |= {"bp_method": "minimum_sum", "ms_scaling_factor": 0.625}
    if sweep is None:
        return ldpc.BpDecoder(scipy.sparse.csr_matrix(h), **options)
    options |= {"osd_method": "osd_cs" if sweep else "osd0", "osd_order": sweep}
    return ldpc.BpOsdDecoder(scipy.sparse.csr_matrix(h), **options)


def _ldpc(h: np.ndarray, priors: np.ndarray, syndromes: Any, sweep: int, whole: bool) -> Any:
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


def _decoding(shots: int, swept: int) -> Iterator[Case]:
    name, h, priors, _ = _model()
    decoder, packed = codes.decoder(h, priors), gf2.pack(h)
    syndromes = examples.sampled(h, priors, shots, np.random.default_rng(0))[1]
    _, converged, orders = jax.jit(propagate, static_argnums=2)(decoder._graph, syndromes, 30)
    hard = np.flatnonzero(np.asarray(converged) == 0)

    def case(title: str, f: Callable[..., Any], args: Any, floor: float, sweep: int) -> Case:
        return Case(
            f"{title}, {len(args[0])} shots of {name}",
            f,
            args,
            lambda found: found.ok.all() and (gf2.matvec(packed, found.error) == args[0]).all(),
            len(args[0]),
            "shots",
            len(args[0]) * floor / SHARED_WORDS_PER_SECOND,
            peers=lambda *_: _ldpc(h, priors, args[0], sweep, len(args) == 1),
        )

    # The floors count words of shared memory: five for each edge and iteration; the transform once;
    # and a reduced column for each step and for each candidate.
    edges, words = int(h.sum()), -(-len(h) // 32)
    yield case("`decode`", functools.partial(codes.decode, decoder), (syndromes,), 150 * edges, 0)
    osd = functools.partial(codes.osd, h, costs=-np.log(priors))
    yield case("`osd`", osd, (syndromes[hard], orders[hard]), len(h) * words, 0)
    args = syndromes[hard[:swept]], orders[hard[:swept]]
    yield case(
        "`osd` with `sweep=10`", functools.partial(osd, sweep=10), args, 2 * edges * words, 10
    )


def cases(full: bool) -> Iterator[Case]:
    yield _distance(2**19 if full else 2**9)
    yield from _decoding(*(2**15, 2**12) if full else (2**7, 2**4))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.codes", description=__doc__)
    parser.add_argument("shots", type=int)
    parser.add_argument("--sweep", type=int, default=0)
    options, (name, h, priors, logicals) = parser.parse_args(), _model()
    errors, syndromes = examples.sampled(h, priors, options.shots, np.random.default_rng(0))
    decoder, peer = codes.decoder(h, priors), _peer(h, priors, options.sweep)
    runs = {
        "jaxalg, compiling included": lambda: (
            codes.decode(decoder, syndromes, sweep=options.sweep).error
        ),
        "ldpc": lambda: [peer.decode(x).copy() for x in syndromes],
    }
    for who, run in runs.items():
        start, guesses = time.perf_counter(), np.asarray(run())
        seconds = time.perf_counter() - start
        failed = gf2.matvec(gf2.pack(logicals), errors ^ guesses).any(axis=1).sum()
        print(f"{name}, {who}: {failed} of {options.shots} shots fail, in {seconds:.1f} s")


if __name__ == "__main__":
    main()
