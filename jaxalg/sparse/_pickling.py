"""How this family's values are pickled."""

from types import SimpleNamespace

from jaxalg._pickles import Pickling
from jaxalg.sparse._fronts.rotations import Rotations
from jaxalg.sparse._scalars.mirrored import Mirrored
from jaxalg.sparse._solver.panels import Entries, Pivoting
from jaxalg.sparse._symbolic.matching import Matching
from jaxalg.sparse._symbolic.runs import Runs
from jaxalg.sparse._symbolic.schedule import Schedule, Tables
from jaxalg.sparse._symbolic.stored import Stored

PICKLING = Pickling(
    parts={
        "sparse.Analysis matching": Matching,
        "sparse.Analysis runs": Runs,
        "sparse.Analysis schedule": Schedule,
        "sparse.Analysis tables": Tables,
        "sparse.Analysis values": Stored,
        "sparse.Factor entries": Entries,
        "sparse.Factor halves": Mirrored,
        "sparse.Factor pivoting": Pivoting,
        "sparse.Factor rotations": Rotations,
    },
    released={"Twin": Mirrored, "Work": SimpleNamespace},
)
