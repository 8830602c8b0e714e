"""How this family's values are pickled."""

from jaxalg._pickles import Format, Pickling, own_fields, with_fields
from jaxalg.stark._commit.layout import TreeLayout
from jaxalg.stark._field import Field, PrimeField
from jaxalg.stark._field.bears import BABYBEAR, KOALABEAR
from jaxalg.stark._field.fields import BASES
from jaxalg.stark._field.goldilocks import GOLDILOCKS
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.poseidon2 import Poseidon2
from jaxalg.stark._hash.poseidon2_rounds import Poseidon2Hash
from jaxalg.stark._protocol.protocol import LambdaVM, Plonky3
from jaxalg.stark._protocol.shape import Shape
from jaxalg.stark._statement.setup import Setup

_FIELDS = {base.p: kind for base, kind in BASES.items()}
_OVER_A_FIELD = Format(
    lambda x: own_fields(x) | {"field": x.field and x.field.p},
    lambda kind, fields: with_fields(kind, fields | {"field": _FIELDS.get(fields["field"])}),
)
_BY_PRIME = Format(lambda x: {"p": x.p}, lambda _, x: _FIELDS[x["p"]]._base, is_abstract=True)

# A prover commits to the fixed columns again, so a pickle need not hold their extension.
_SETUP = Format(lambda x: own_fields(x._light()))

PICKLING = Pickling(
    parts={
        "stark.MerkleTree layout": TreeLayout,
        "stark.Proof shape": Shape,
        "stark field": Field,
        "stark keccak": Keccak,
        "stark poseidon2": Poseidon2Hash,
        "stark prime": PrimeField,
    },
    formats={
        **dict.fromkeys([LambdaVM, Plonky3, Poseidon2], _OVER_A_FIELD),
        PrimeField: _BY_PRIME,
        Setup: _SETUP,
    },
    released={
        "BABYBEAR": BABYBEAR,
        "GOLDILOCKS": GOLDILOCKS,
        "KOALABEAR": KOALABEAR,
        "Layout": TreeLayout,
    },
)
