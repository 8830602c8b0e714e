"""Ext over the Steenrod algebra: modules, their minimal resolutions, and Adams charts.

>>> from jaxalg import ext
>>> sphere = ext.resolve(ext.sphere(), stem=8)
>>> sphere.dimension(7, 4)
1
>>> sphere.h(1) ** 3 == sphere.h(0) ** 2 * sphere.h(2)
True
"""

from jaxalg.ext._class import Class
from jaxalg.ext._modules.cells import cell_module, sphere
from jaxalg.ext._modules.files import load_module
from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.presented import presented_module
from jaxalg.ext._modules.projective import projective_space
from jaxalg.ext._resolution import Resolution, load, resolve

__all__ = [
    "Class",
    "Module",
    "Resolution",
    "cell_module",
    "load",
    "load_module",
    "presented_module",
    "projective_space",
    "resolve",
    "sphere",
]
