"""Nothing that is exported or launched escapes the other tests, or the reference."""

import ast
import dataclasses
import functools
import inspect
import re
import sys
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxalg
from jaxalg._backend import choice
from jaxalg._backend.devices import H100, assumed_target
from tests import launches
from tests.samples import HOST_KERNELS, HOST_STEPS, SAMPLES

needs_kernels = pytest.mark.skipif(not choice.KERNELS_SUPPORTED, reason="needs JAX 0.11.2 or later")


def exports():
    for name in jaxalg.__all__:
        if inspect.ismodule(value := getattr(jaxalg, name)):
            yield from ((f"{name}.{x}", getattr(value, x)) for x in value.__all__)
        else:
            yield name, value


def test_every_export_is_listed():
    listed = HOST_STEPS.union(*(sample.covers.split() for sample in SAMPLES.values()))
    assert set(dict(exports())) == listed


@pytest.mark.parametrize("family", [jaxalg.ext, jaxalg.gf2], ids=["ext", "gf2"])
def test_an_unlisted_export_would_be_seen(family, monkeypatch):
    monkeypatch.setattr(family, "__all__", [*family.__all__, "__doc__"])
    with pytest.raises(AssertionError):
        test_every_export_is_listed()


@needs_kernels
@pytest.mark.exhaustive
def test_every_kernel_is_listed():
    from jaxalg._backend.cuda import CUDA

    jobs = [(sample.f, sample.draw(np.random.default_rng(0))) for sample in SAMPLES.values()]
    for prime in 2, 3:
        jobs += [(functools.partial(f, CUDA), x) for f, x in launches.ext_programs(prime).items()]
    with launches.recorded() as seen:
        for f, args in jobs:
            jax.eval_shape(f, *args)
        with assumed_target(H100._replace(capability=(8, 0))):
            jax.eval_shape(
                lambda: SAMPLES["matmul"].f(*SAMPLES["matmul"].draw(np.random.default_rng(0)))
            )
    elsewhere = "gf2_matmul_by_warps sum_columns"  # on other cards, and in derivatives of draws
    listed = [HOST_KERNELS, elsewhere, *(sample.kernels for sample in SAMPLES.values())]
    assert seen.kernels == set(" ".join(listed).split())
    assert not launches.sites_in(Path(jaxalg.__file__).parent) - seen.lines, "no job reaches these"


@needs_kernels
def test_an_unlisted_kernel_on_warps_would_be_seen(tmp_path):
    from jaxalg._backend.cuda import CUDA

    source = "def stray(warp): pass\ndef job(threads): threads.on_warps(1, stray, [], [])\n"
    (path := tmp_path / "deep" / "down.py").parent.mkdir()
    path.write_text(source)
    exec(compile(source, path, "exec"), module := {})
    with launches.recorded() as seen:
        assert launches.sites_in(tmp_path) - seen.lines == {(str(path), 2)}
        module["job"](CUDA)
    assert seen.kernels == {"stray"} and not launches.sites_in(tmp_path) - seen.lines


def imported_by(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (x.name.partition(".")[0] for x in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_the_package_imports_nothing_that_only_its_developers_install():
    root = Path(__file__).parents[1]
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    for_users = [x for name in extras.keys() - {"test", "lint", "docs"} for x in extras[name]]
    declared = {re.match(r"(python-)?(\w+)", x)[2] for x in project["dependencies"] + for_users}
    assert set(imported_by(root / "jaxalg")) - sys.stdlib_module_names <= declared


def documented():
    """Each public function and class, and each method or property that jaxalg gives a class."""
    for name, value in exports():
        if callable(value):
            yield name, value
        for member, x in inspect.getmembers(value) if inspect.isclass(value) else ():
            own = getattr(x.fget if isinstance(x, property) else x, "__module__", None) or ""
            if not member.startswith("_") and own.startswith("jaxalg"):
                yield f"{name}.{member}", x


def test_every_public_name_has_a_whole_docstring():
    missing = []
    for name, value in documented():
        text, needed = inspect.getdoc(value) or "", [r"\S"]
        if not isinstance(value, property):
            needed.append(r"^Examples:\n    >>> ")
        if not isinstance(value, property) and not name.endswith("Error"):
            is_record = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
            is_made_by_users = not is_record and name != "ext.Resolution"
            signature = inspect.signature(value)
            parameters = [x for x in signature.parameters if is_made_by_users and x != "self"]
            needed += [rf"^Args:\n(    .*\n)*    \**{x}: " for x in parameters]
            if not inspect.isclass(value) and signature.return_annotation is not None:
                needed.append("^Returns:")
        missing += [(name, x) for x in needed if not re.search(x, text, re.MULTILINE)]
    assert not missing
