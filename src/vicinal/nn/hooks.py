"""Whether a module must be called, or a layer may do its work in a fused operation."""

from torch import nn
from torch.nn.modules import module as every_module


def is_hooked(module: nn.Module) -> bool:
    """Whether calling `module` would do more than run its class's `forward`.

    Pruning, `spectral_norm` and `weight_norm` are hooks too.
    """
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or every_module._global_forward_hooks
        or every_module._global_forward_pre_hooks
        or every_module._global_backward_hooks
        or every_module._global_backward_pre_hooks
        or "forward" in module.__dict__
    )


def is_plain(module: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether calling `module` would do no more than `kind` does."""
    return type(module) is kind and not is_hooked(module)
