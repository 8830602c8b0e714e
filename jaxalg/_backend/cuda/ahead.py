"""Compiling a program's kernels side by side, while the rest of it is still being lowered.

XLA compiles Mosaic's kernels one after another, in some tenths of a second each. But jaxlib keeps
every kernel that a process has compiled, under its hash. So as soon as a kernel is lowered, another
thread compiles a stub that holds just that kernel and never runs. XLA then finds the kernel ready.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jaxlib.mlir import ir

from jaxalg._backend.devices import local_gpus
from jaxalg._backend.programs import LOWERED

KERNEL = "mhlo.backend_config"  # the attribute of Mosaic's custom call that holds the kernel


class _Program(threading.local):
    """The one that this thread is lowering."""

    def __init__(self) -> None:
        self.stubs: list[Future[None]] = []


_program = _Program()
_stubs: dict[str, Future[None]] = {}  # by their kernels' hashes
_compilers = ThreadPoolExecutor(thread_name_prefix="jaxalg_compiler")


def compiled_ahead(result: jax.Array) -> jax.Array:
    """A kernel's `result`, unchanged. Lowering it starts to compile the kernel."""
    return _mark.bind(result)


def _start(_: Any, result: Any) -> list[Any]:
    attributes = getattr(result.owner, "attributes", {})
    if local_gpus() and KERNEL in attributes:
        key = str(attributes[KERNEL]["kernel_hash"])
        if key not in _stubs:
            call = attributes["call_target_name"].value, str(attributes[KERNEL])
            _stubs[key] = _compilers.submit(_compile_stub, *call)
        _program.stubs.append(_stubs[key])
    return [result]


def _finish(event: str, duration_secs: float, **_: Any) -> None:
    """It is unsafe for XLA to compile a kernel while a stub does. It will meet any error itself."""
    if event == LOWERED:
        stubs, _program.stubs = _program.stubs, []
        wait(stubs)


def _compile_stub(target: str, kernel: str) -> None:
    def stub() -> jax.Array:
        return _stub.bind(target=target, kernel=kernel)

    jax.jit(stub, out_shardings=_first_gpu()).lower().compile()


def _first_gpu() -> jax.sharding.Sharding:
    return jax.sharding.SingleDeviceSharding(jax.local_devices(backend="cuda")[0])


def _lower_stub(context: Any, target: str, kernel: str) -> Any:
    settings = {x.name: x.attr for x in ir.DictAttr(ir.Attribute.parse(kernel))}
    return jax.ffi.ffi_lowering(target, backend_config=settings)(context)


_mark = Primitive("jaxalg_compiled_ahead")
_mark.def_impl(lambda result: result)
_mark.def_abstract_eval(lambda result: result)
batching.defvectorized(_mark)
mlir.register_lowering(
    _mark, _start, cacheable=False
)  # or it would not see where results come from

_stub = Primitive("jaxalg_stub")
_stub.def_abstract_eval(lambda **_: jax.core.ShapedArray((1,), jnp.int32))
mlir.register_lowering(_stub, _lower_stub)

jax.monitoring.register_event_duration_secs_listener(_finish)
