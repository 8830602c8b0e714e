import numpy as np

from jaxalg import gf2


def assert_holds(a, entries):
    """Compares words, so that the padding is checked too."""
    assert a.shape == np.shape(entries)
    np.testing.assert_array_equal(a.words, gf2.pack(entries).words, strict=True)
