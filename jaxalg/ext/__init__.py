"""Ext over the Steenrod algebra: modules, resolutions, products, the Adams d2, and charts.

>>> from jaxalg import ext
>>> sphere = ext.resolve(ext.sphere(), stem=8)
>>> sphere.dimension(7, 4)
1
>>> sphere.h(1) ** 3 == sphere.h(0) ** 2 * sphere.h(2)
True
"""

from jaxalg import _pickles
from jaxalg.ext import _pickling
from jaxalg.ext._chain_map import ChainMap, chain_map, connecting_map, induced, lift, restriction
from jaxalg.ext._class import Class
from jaxalg.ext._d2 import UndecidedError
from jaxalg.ext._hidden import secondary_product
from jaxalg.ext._massey import Bracket, massey
from jaxalg.ext._modules.cells import cell_module, sphere
from jaxalg.ext._modules.files import load_module
from jaxalg.ext._modules.maps import ModuleMap, module_map
from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.presented import presented_module
from jaxalg.ext._modules.projective import complex_projective_space, projective_space
from jaxalg.ext._modules.saving import save_module
from jaxalg.ext._resolution import Resolution
from jaxalg.ext._resolve import cofiber, load, resolve
from jaxalg.ext._storage.saving import SaveError

__all__ = [
    "Bracket",
    "ChainMap",
    "Class",
    "Module",
    "ModuleMap",
    "Resolution",
    "SaveError",
    "UndecidedError",
    "cell_module",
    "chain_map",
    "cofiber",
    "complex_projective_space",
    "connecting_map",
    "induced",
    "lift",
    "load",
    "load_module",
    "massey",
    "module_map",
    "presented_module",
    "projective_space",
    "resolve",
    "restriction",
    "save_module",
    "secondary_product",
    "sphere",
]

_pickles.make_picklable("ext", _pickling.PICKLING)
