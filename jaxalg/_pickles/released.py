"""The pickles of 0.1.0, in both of its layouts, name the file of each class that they hold.

This table has every such name. It is closed: it needs no entry when a class moves, or is added.
"""

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from jaxalg._checks import require_x64

FILES = {
    "codes._decode": "Decoded Decoder",
    "codes._distance": "DistanceBound",
    "codes._graph": "Graph Side",
    "codes._logicals": "Logicals",
    "codes._matrices": "Columns",
    "codes._osd": "Correction",
    "codes._search": "DistanceSearch",
    "codes._stim": "ErrorModel SinterDecoder",
    "combinatorics._combinations": "Combinations Multisets",
    "combinatorics._permutations": "Permutations",
    "combinatorics._product": "Product",
    "combinatorics._space": "Batch",
    "combinatorics._sparse_vectors": "SparseVector SparseVectors",
    "ext._cells ext._modules.cells": "Cells",
    "ext._chain_map": "ChainMap",
    "ext._chains.kinds": "OfClass OfModuleMap",
    "ext._checkpoint ext._state": "State",
    "ext._class": "Class",
    "ext._constructions ext._modules.constructions": "DirectSum Dual Restriction Shift Tensor",
    "ext._engine.maps ext._free": "FreeMap",
    "ext._massey": "Bracket",
    "ext._modules.cofiber": "Cofiber",
    "ext._modules.maps": "ModuleMap",
    "ext._modules.presented ext._presented": "Presented _Quotient",
    "ext._modules.projective ext._projective": "Projective",
    "ext._modules.span ext._span": "Span",
    "ext._resolution": "Resolution",
    "gf2._matrix": "BitMatrix",
    "gf2._rref": "Echelon",
    "gf2._solve": "Inverse Solution",
    "gf2._spaces": "Subspace",
    "lattice._babai lattice._babai.babai": "Nearest",
    "lattice._babai.projected lattice._projected": "ProjectedNearest",
    "lattice._basis.lll lattice._lll": "Reduction",
    "lattice._basis.prepared lattice._prepare": "PreparedBasis",
    "lattice._closest.closest": "Closest",
    "lattice._search lattice._search.search": "Hits",
    "lattice._search.sweep lattice._sweep": "Sweep",
    "sparse._analysis sparse._symbolic.analysis": "Analysis",
    "sparse._assembly sparse._maps.assembly": "Assembly Groups Layout",
    "sparse._factor sparse._numeric.factor": "Factor",
    "sparse._maps.pattern sparse._pattern": "Pattern",
    "sparse._numeric.panels": "Pivoting",
    "sparse._numeric.rotations": "Rotations",
    "sparse._numeric.twins": "Twin",
    "sparse._runs sparse._symbolic.runs": "Runs",
    "sparse._schedule sparse._symbolic.schedule": "Schedule Tables Work",
    "sparse._stored sparse._symbolic.stored": "Stored",
    "sparse._symbolic.matching": "Matching",
    "stark._air.rules": "TwoRounds",
    "stark._barycentric stark._poly.barycentric": "BarycentricWeights",
    "stark._commit.layout stark._tree": "Layout",
    "stark._commit.merkle stark._merkle": "MerkleTree Opening",
    "stark._commit.pruning": "PrunedOpening",
    "stark._field stark._field.fields": "BabyBear Ext2 Ext3 Ext4 Goldilocks KoalaBear",
    "stark._field.bears": "BABYBEAR KOALABEAR",
    "stark._field.extension": "Field",
    "stark._field.goldilocks": "GOLDILOCKS",
    "stark._fri.prover": "FriProof",
    "stark._hash.keccak": "Keccak",
    "stark._hash.poseidon2": "Poseidon2",
    "stark._hash.poseidon2_rounds": "Poseidon2Hash",
    "stark._proof.proof": "Proof",
    "stark._proof.shape": "Shape",
    "stark._proof.transcript stark._transcript": "Transcript",
    "stark._protocol.challenger": "Challenger",
    "stark._protocol.protocol": "LambdaVM Plonky3",
    "steenrod._core.window steenrod._window": "Window",
    "steenrod._element": "Element",
    "steenrod._subalgebra": "Subalgebra",
}


def new_in_x64(kind: Any, *args: object) -> object:
    require_x64(f"Loading this {kind.__name__}")
    return kind.__new__(kind, *args)


def provide_released_names(family: str, values: Mapping[str, object]) -> None:
    """`values` has each by its name of then, or by its file and that name."""
    for files, names in FILES.items():
        for file in (x for x in files.split() if x.startswith(f"{family}.")):
            module = _module(f"jaxalg.{file}")
            vars(module).update({x: values.get(f"{file}.{x}") or values[x] for x in names.split()})


def _module(name: str) -> ModuleType:
    if name not in sys.modules:
        _module(name.rpartition(".")[0])
    return sys.modules.setdefault(name, ModuleType(name))
