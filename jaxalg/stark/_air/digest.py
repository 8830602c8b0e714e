"""The rules of an AIR as they were written, for a transcript. docs/formats.md states the format.

Stored proofs depend on every byte. So nothing here may depend on how gates are numbered, on which
of them are shared, or on how they are scheduled.
"""

import functools
import hashlib
import itertools
import json
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import jax
import numpy as np

from jaxalg._backend import eager
from jaxalg.stark._air.circuit import Circuit, Constraint, Traffic, in_order_of_use
from jaxalg.stark._field import FieldArray, planes_of
from jaxalg.stark._field.symbols import OPERANDS, Gate, Op
from jaxalg.stark._types import FieldLike

FORMAT = "jaxalg air", 1

Written = tuple[str, tuple[int, ...]]  # a kind of rule, and the gates of its polynomials


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, separators=(",", ":")).encode()).hexdigest()


def transcript_words(circuit: Circuit, public: FieldArray, *settings: Any) -> jax.Array:
    """The digest of settings and rules, then the values that it only numbers, which may be traced.

    Those are the public values, and each entry of a field array that a rule uses.
    """
    written = map(_written, circuit.rules)
    arrays = [planes_of(x) for x in circuit.given]
    sizes = tuple((len(planes), planes[0].size) for planes in arrays)
    of_rules, places = _digest_and_places(circuit.gates, tuple(written), sizes)
    pieces = np.frombuffer(bytes.fromhex(_digest(*FORMAT, *settings, of_rules)), "<u2")

    def gathered(xp: ModuleType, public: FieldLike, *planes: Any) -> Any:
        constants = (
            [xp.concatenate([x.ravel() for x in planes if x.size])[places]] if len(places) else []
        )
        return xp.concatenate([pieces.astype(public.dtype), public, *constants])

    return eager.computed(gathered, public.to_jax(), *itertools.chain(*arrays))


def _written(rule: Constraint | Traffic) -> Written:
    if isinstance(rule, Constraint):
        return rule.rows.name.lower(), (rule.gate,)
    if rule.bus is None:
        sent, offered = rule.messages
        return "lookup", (*sent.values, *offered.values, offered.count, sent.count)
    (x,) = rule.messages
    kind = "receive" if x.is_received else f"send {x.weight}"
    return f"{kind} {rule.bus}", (*x.values, x.count)


@functools.lru_cache(maxsize=32)
def _digest_and_places(
    gates: Sequence[Gate], rules: Sequence[Written], given: Sequence[tuple[int, int]]
) -> tuple[str, np.ndarray]:
    starts = [0, *itertools.accumulate(planes * size for planes, size in given)]
    digests, places = dict[int, str](), list[int]()
    for k in in_order_of_use(gates, [k for _, own in rules for k in own]):
        op, a, b = gates[k]
        if op == Op.GIVEN:
            planes, size = given[a]
            digests[k] = _digest("given", len(places), planes)
            places += range(starts[a] + b, starts[a + 1], size)
        elif op in OPERANDS:
            digests[k] = _digest(op.name.lower(), *(digests[x] for x in (a, b)[: OPERANDS[op]]))
        else:
            digests[k] = _digest(op.name.lower(), a, b)
    digest = _digest(*([kind, *(digests[k] for k in own)] for kind, own in rules))
    return digest, np.array(places, np.int32)
