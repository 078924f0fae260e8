"""Adam on PyTorch's fused kernel."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """`torch.optim.Adam` imports the compiler stack, which takes longer than many whole jobs."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        self.lr = lr
        self.weight_decay = weight_decay
        self._state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in parameters
        ]

    def state_dict(self) -> dict[str, Tensor]:
        kept = (tensor for _, *rest in self._state for tensor in rest)
        return {str(number): tensor for number, tensor in enumerate(kept)}

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        live = [(p, p.grad, *rest) for p, *rest in self._state if p.grad is not None]
        parameters, grads, means, squares, steps = map(list, zip(*live, strict=True))
        adam(
            *(parameters, grads, means, squares, [], steps),
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            lr=self.lr,
            weight_decay=self.weight_decay,
        )
        for parameter in parameters:
            parameter.grad = None
