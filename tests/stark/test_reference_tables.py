"""Plonky3's proofs of several tables, of fixed and periodic columns, and of the standard AIRs."""

import json

import numpy as np
import pytest

from jaxalg import stark
from tests.stark import standard_airs
from tests.tiers import not_on_gpu, on

BACKENDS = "portable", "gpu"
HASHES = {None: "poseidon2", "keccak": "keccak", "poseidon2, widths 24 and 16": "poseidon2-wide"}
KINDS = {"every": lambda x: x, "first": stark.first, "last": stark.last}
KINDS["transition"] = stark.transition

pytestmark = pytest.mark.usefixtures("backend")


def air_of(table):
    """Its rules are Python expressions."""

    def air(row, next_row, public):
        names = {"row": row, "next_row": next_row, "public": public, "periodic": row.periodic}
        names |= {"fixed": row.fixed, "next_fixed": next_row.fixed}

        def message(term):
            return [eval(x, names) for x in term["values"]], eval(term["count"], names)

        rules = [KINDS[kind](eval(text, names)) for kind, text in table["rules"]]
        for lookup in table.get("lookups", []):
            (values, count), *offered = map(message, lookup["terms"])
            if lookup["bus"] is None:
                rules.append(stark.lookup(values, offered[0][0], -offered[0][1], when=count))
            elif weight := lookup["terms"][0]["weight"]:
                rules.append(stark.send(lookup["bus"], values, count, weight))
            else:
                rules.append(stark.receive(lookup["bus"], values, -count))
        return rules

    return air


def protocol_of(case):
    field, hash = getattr(stark, case["field"]), HASHES[case.get("hash")]
    if "poseidon2_constants" in case:
        hash = stark.Poseidon2(field, constants=case["poseidon2_constants"])
    return stark.Plonky3(hash=hash, extension=4, field=field, binds_air=False, **case["protocol"])


def statement_of(case):
    field = getattr(stark, case["field"])
    tables = [
        stark.Table(
            air_of(x),
            rows=len(x["trace"][0]),
            columns=len(x["trace"]),
            fixed=field(x["preprocessed"]) if "preprocessed" in x else None,
            periodic=x.get("periodic", ()),
            opens_next=x["opens_next"],
            opens_next_fixed=x.get("opens_next_preprocessed", True),
        )
        for x in case["tables"]
    ]
    each = tables, [field(x["trace"]) for x in case["tables"]]
    each += ([x.get("public", []) for x in case["tables"]],)
    return each if case["kind"] == "batch" else [x[0] for x in each]


def assert_reproduces(theirs, tables, traces, publics, protocol):
    key = stark.setup(tables, protocol)
    assert stark.prove(key, traces, publics, protocol).to_bytes() == theirs
    assert stark.verify_proof(key.for_verifier(), theirs, publics, protocol)


def case_and_proof(name, reference):
    path = reference("stark/tables") / f"{name}.json"
    return json.loads(path.read_text()), path.with_suffix(".postcard").read_bytes()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "name",
    [
        on("portable", "batch_vm"),
        "uni_wide",
        on("portable", "batch_heights"),
        on("portable", "batch_upstream_fixture"),
        on("portable", "uni_fixture_5dc50e51"),
        on("portable", "uni_keccak256"),
        on("portable", "uni_preprocessed_periodic"),
    ],
)
def test_plonky3s_proof(name, reference):
    case, theirs = case_and_proof(name, reference)
    assert_reproduces(theirs, *statement_of(case), protocol_of(case))


@pytest.mark.exhaustive
@not_on_gpu
def test_plonky3s_poseidon2_air(reference):
    case, theirs = case_and_proof("poseidon2_air", reference)
    inputs = stark.KoalaBear(case["first_input"] + np.arange(16 * case["rows"])).reshape(-1, 16).T
    table, trace = (
        standard_airs.poseidon2_table(case["rows"]),
        standard_airs.poseidon2_trace(inputs),
    )
    assert_reproduces(theirs, table, trace, [], protocol_of(case))


@pytest.mark.exhaustive
def test_plonky3s_keccak_air(reference):
    case, theirs = case_and_proof("keccak_air", reference)
    states = np.array([case["first_input"] + np.arange(25), np.zeros(25)], np.uint64)
    trace = standard_airs.keccak_trace(states.reshape(2, 5, 5), case["rows"])
    assert_reproduces(
        theirs, standard_airs.keccak_table(case["rows"]), trace, [], protocol_of(case)
    )
