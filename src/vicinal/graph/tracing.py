"""Whether PyTorch must see every operation, which rules out our kernels and caches."""

import torch
from torch._C import (
    _are_functorch_transforms_active,
    _get_dispatch_mode,
    _is_tracing,
    _len_torch_dispatch_stack,
    _TorchDispatchModeKey,
)
from torch.compiler import is_dynamo_compiling

from vicinal.errors import InputError


def is_traced() -> bool:
    """Whether this thread is in `torch.func`, an export, a trace or a compilation with `fullgraph`.

    Plain `torch.compile` does not count, since it can leave its graph to call the kernels.
    """
    if _are_functorch_transforms_active():
        return True
    if is_dynamo_compiling():
        return _needs_one_graph()
    return _is_tracing() or (_len_torch_dispatch_stack() > 0 and _has_recording_mode())


def refuse_tracing(what: str, remedy: str = "Call it outside the traced function.") -> None:
    if is_traced():
        raise untraceable(what, remedy)


def refuse_legacy_onnx() -> None:
    """That exporter infers wrong shapes around scatters, and can even crash the process on them."""
    if not is_dynamo_compiling() and _is_tracing() and torch.onnx.is_in_onnx_export():
        raise InputError(
            "The legacy ONNX exporter cannot export graph layers. "
            "Call torch.onnx.export with dynamo=True and dynamic_shapes."
        )


def untraceable(what: str, remedy: str) -> InputError:
    return InputError(
        f"{what} cannot be exported, traced, compiled with fullgraph=True or transformed by "
        f"torch.func. {remedy}"
    )


def _has_recording_mode() -> bool:
    # `torch.compiler.is_exporting` would also be true in threads that are not exporting.
    keys = _TorchDispatchModeKey.FAKE, _TorchDispatchModeKey.PROXY
    return any(_get_dispatch_mode(key) is not None for key in keys)


def _needs_one_graph() -> bool:
    """Ask the compiler whether it forbids graph breaks. PyTorch has no public way to do so."""
    try:
        return torch._dynamo.symbolic_convert.InstructionTranslator.current_tx().one_graph
    except AttributeError:  # The traced forms are right in both modes.
        return True


# This is `torch.compiler.assume_constant_result`, which would import the compiler now.
_needs_one_graph._dynamo_marked_constant = True  # type: ignore[attr-defined]
