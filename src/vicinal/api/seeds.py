"""Seeds the splits that a training loop of one's own asks for."""

import torch

_SEEDS = 2**32  # `fit` takes the seeds below this.


def split_seed(given: int | None) -> int:
    """Return the given seed, or else draw one from PyTorch's generator."""
    return int(torch.randint(_SEEDS, ())) if given is None else given
