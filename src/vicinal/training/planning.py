"""Decides whether a graph is taken whole or a sample at a time, and how long an epoch is."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from vicinal.data.dataset import Dataset
from vicinal.errors import InputError
from vicinal.features.encoded import EncodedTables
from vicinal.io import ranks
from vicinal.kernels.gpu import checked
from vicinal.options import Recipe, format_fanout, parse_fanout
from vicinal.settings import Request, Settings
from vicinal.training.run import Run

_DEFAULT_FANOUT = 15, 10, 5
_DEEPEST_OF_AUTO = 3
_SURELY_FITS = 1 << 28
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_STEPS_OF_PATIENCE = 300
_MOST_STEPS = 20_000
_MESSAGES_HELD = 5  # The reference kernels hold up to this many [arcs, hidden] tensors at once.
_COPIES_OF_A_WEIGHT = 10  # Its gradient, its average, Adam and a pause all need some.
_HUGE = 5_000_000  # This counts nodes and rows of edges together.


def with_batches_for_every_rank(request: Request) -> Request:
    """Multiply the default batch size by the ranks. A size that the user gave is their total."""
    return request.with_defaults({"batch_size": request.settings.batch_size * ranks.count()})


def is_huge(dataset: Dataset) -> bool:
    """Say whether to do without the extras that would hold every arc in memory."""
    return dataset.num_nodes + dataset.num_edge_rows > _HUGE


def full_batch_bytes(settings: Settings, data: EncodedTables, device: torch.device) -> int:
    """Estimate the peak of a training step, as `benchmarks.training_step` measures it."""
    dataset = data.dataset
    is_lean = settings.spec.is_lean and settings.norm == settings.residual == "none"
    buffers = 3 if is_lean else 6
    # A pair needs messages both ways, and each direction of a relation has layers of its own.
    directions = [1 + (data.subject.is_pairs and dataset.is_one_way(r)) for r in dataset.edges]
    per_node = settings.hidden * settings.layers * buffers * sum(directions)
    is_featureless = not all(data.columns.values())
    wanted_by = ["all", "featureless"] if is_featureless else ["all"]
    if data.subject.is_pairs and settings.id_embeddings in wanted_by:
        per_node += settings.hidden * _COPIES_OF_A_WEIGHT
    per_arc = 12 + settings.layers * settings.spec.floats_per_arc(settings)
    if not _has_fast_kernels(device):  # Plain PyTorch holds messages, for one layer at a time.
        per_arc += settings.hidden * _MESSAGES_HELD
    arcs = 2 * dataset.num_edge_rows
    return 4 * (data.feature_cells + dataset.num_nodes * per_node + arcs * per_arc)


def _has_fast_kernels(device: torch.device) -> bool:
    return device.type == "cpu" or (device.type == "cuda" and checked.works_on(device))


def memory_allowance(device: torch.device) -> int:
    """Allow half of a GPU's memory, or a quarter of a machine's, which also holds the tables."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory) // 2
    import psutil

    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.is_file() else "max"
    return int(min(psutil.virtual_memory().total, math.inf if limit == "max" else int(limit))) // 4


def is_taken_in_parts(settings: Settings, data: EncodedTables, device: torch.device) -> bool:
    """Say whether a network should see a few nodes at a time, in training or in prediction."""
    if data.training is not None:
        return settings.is_sampled
    if settings.requires_full_graph:
        return False
    if ranks.count() > 1:
        return True
    needed = full_batch_bytes(settings, data, device)
    is_mapped = any(table.is_mapped for table in data.dataset.tables)
    return needed > _SURELY_FITS and (is_mapped or needed > memory_allowance(device))


def plan_training(request: Request, data: EncodedTables, rows: int, run: Run) -> Request:
    """Add the defaults for mini-batches, if they are needed, for epochs of this many rows."""
    if data.clock:
        request = _with_mini_batches(request, rows)
        hops = request.settings.fanout_by_layer
        taken = "all its earlier edges" if max(hops) < 0 else "its most recent edges"
        if request.settings.spec.is_network:
            run.notes.detail(f"Each example is given {taken}: --fanout {format_fanout(hops)}.")
        return request

    reason = _reason_to_sample(request, data, run)
    if reason is None:
        return request
    request = _with_mini_batches(request, rows)
    run.notes.say(
        f"Training is sampled, {reason}: --fanout {request.settings.fanout} "
        f"--batch-size {request.settings.batch_size}."
    )
    return request


def _reason_to_sample(request: Request, data: EncodedTables, run: Run) -> str | None:
    settings = request.settings
    blocker = settings.requires_full_graph or ("--consistency" if settings.consistency else None)
    is_asked = settings.fanout not in (None, "off")
    if is_asked and blocker:
        raise InputError(f"{blocker} needs the whole graph at once, so it cannot take --fanout.")
    if not settings.spec.is_network:
        return None

    largest = replace(settings, layers=_DEEPEST_OF_AUTO) if request.is_auto else settings
    needed = full_batch_bytes(largest, data, run.device)
    need = f"about {needed / 1e9:.1f} GB" if needed > _SURELY_FITS else "little memory"
    is_too_large = needed > _SURELY_FITS and needed > memory_allowance(run.device)
    is_shared = ranks.count() > 1
    if settings.fanout == "off":
        blocker = blocker or "--fanout off"
    if not (is_asked or is_too_large or is_shared):
        run.notes.detail("Training is full-batch (or give --fanout).")
        return None
    if blocker:
        cost = f"needs {need}" if is_too_large else "every rank repeats"
        run.notes.warn(f"{blocker} takes the whole graph, which {cost}.")
        return None
    if is_shared:
        return f"shared among {ranks.count()} ranks"
    return "as asked" if is_asked else f"since full-batch needs {need}"


def _with_mini_batches(request: Request, rows: int) -> Request:
    """Epochs now have many steps, so fewer of them are needed."""
    settings = request.settings
    hops = len(parse_fanout(settings.fanout or "off"))
    layers = hops if hops > 1 else settings.layers
    if request.given.get("layers", layers) != layers:
        raise InputError(
            f"--fanout {settings.fanout} has {hops} hops, for {settings.layers} --layers."
        )
    by_default = replace(settings, layers=layers, fanout=format_fanout(_DEFAULT_FANOUT))
    steps = math.ceil(rows / settings.batch_size)
    defaults: Recipe = {
        "layers": layers,
        "fanout": format_fanout(by_default.fanout_by_layer),
        "patience": int(np.clip(_STEPS_OF_PATIENCE // steps, 3, settings.patience or 3)),
        "epochs": int(np.clip(_MOST_STEPS // steps, 20, settings.epochs)),
    }
    return request.with_defaults(defaults)
