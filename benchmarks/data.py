"""Where the real inputs are. The project does not ship them."""

import os
from pathlib import Path

DATA = Path(os.environ.get("JAXALG_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
