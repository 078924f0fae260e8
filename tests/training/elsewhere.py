"""A second device for machines that have none, so that a tensor left on the CPU is noticed.

Its tensors say that they are on "meta", and hold CPU tensors. Like a GPU's, they refuse to mix with
the CPU's, apart from scalars, indices and copies. They draw random numbers from a generator of
their own, and like those of Apple's MPS, they cannot be float64.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

aten, CPU, META = torch.ops.aten, torch.device("cpu"), torch.device("meta")
_INDEXING = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_


class Backend:
    """What `torch.cuda` is to a GPU: the keeper of its generator."""

    def __init__(self):
        self.generator = torch.Generator()

    def manual_seed(self, seed):
        self.generator.manual_seed(seed)

    def get_rng_state(self, _device):
        return self.generator.get_state()

    def set_rng_state(self, state, _device):
        self.generator.set_state(state)

    @contextmanager
    def drawing(self):
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self.generator.get_state())
            yield
            self.generator.set_state(torch.get_rng_state())


BACKEND = Backend()


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("This device has no float64.")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, **layout, dtype=held.dtype, device=META
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, _types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})

    is_meta = False

    def numpy(self, *, force=False):
        assert force, "A tensor on another device cannot become a NumPy array."
        return self.held.numpy(force=True).copy()

    def tolist(self):
        return self.held.tolist()

    def data_ptr(self):
        return self.held.data_ptr()

    def __deepcopy__(self, _memo):
        twin = self.detach().clone().requires_grad_(self.requires_grad)
        twin._is_param = getattr(self, "_is_param", False)
        return twin


def _run(function, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    is_elsewhere = any(isinstance(each, Elsewhere) for each in tensors)
    if is_elsewhere and function.overloadpacket is not aten.copy_:
        checked = [args[0], *args[2:3]] if function.overloadpacket in _INDEXING else tensors
        strays = [each for each in checked if not isinstance(each, Elsewhere) and each.ndim]
        assert not strays, f"{function} was given tensors on two devices."
    if kwargs.get("device") is not None:
        is_elsewhere, kwargs = kwargs["device"] == META, kwargs | {"device": CPU}
    plain = tree_map(lambda each: getattr(each, "held", each), (args, kwargs))
    is_drawn = is_elsewhere and torch.Tag.nondeterministic_seeded in function.tags
    with BACKEND.drawing() if is_drawn else nullcontext():
        result = function(*plain[0], **plain[1])
    if function._schema.is_mutable and isinstance(result, torch.Tensor):
        return kwargs.get("out", args[0])
    if not is_elsewhere:
        return result
    return tree_map(lambda each: Elsewhere(each) if torch.is_tensor(each) else each, result)


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, function, _types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


class _Literals(TorchFunctionMode):
    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == "meta":
            return function(*args, **kwargs | {"device": None}).to(META)
        if function is torch.Tensor.__setitem__ and isinstance(args[2], int | float):
            args = *args[:2], torch.tensor(args[2], dtype=args[0].dtype).to(args[0].device)
        return function(*args, **kwargs)


@contextmanager
def second_device():
    no_autocast = {
        "is_autocast_enabled": lambda _: False,
        "autocast": lambda *_, **__: nullcontext(),
    }
    backend = patch.object(torch, "meta", BACKEND, create=True)
    with _Operators(), _Literals(), patch.multiple(torch, **no_autocast), backend:
        yield "meta"
