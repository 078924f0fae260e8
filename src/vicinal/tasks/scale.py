"""Whether a job takes its graph whole, or a sample at a time."""

import math
from pathlib import Path

import numpy as np
import torch

from vicinal.data.dataset import Dataset
from vicinal.defaults import Settings
from vicinal.errors import InputError
from vicinal.io import ranks
from vicinal.options import BASELINES, Architecture, parse_fanout
from vicinal.tasks.job import Job

_DEFAULT_FANOUT = 15, 10, 5
_UNSAMPLED = "cheb", "spectral", "fixed-point", "gae", "vgae"
_ATTENTIVE = "gat", "gatv2", "transformer"
_LARGEST_OF_AUTO = Architecture(model="gat", layers=3, norm="layer")
_SURELY_FITS = 1 << 28
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_STEPS_OF_PATIENCE, _MOST_STEPS = 300, 20_000
_HUGE = 5_000_000  # nodes and rows of edges


def obstacle(options: Architecture) -> str | None:
    """What, if anything, needs the whole graph at once."""
    if options.model in _UNSAMPLED:
        return f"--model {options.model}"
    if options.scope == "graph":
        return "--scope graph"
    return "--diffusion" if options.diffusion else None


def is_huge(tables: Dataset) -> bool:
    """Whether to do without the extras that would hold every arc in memory."""
    return sum(tables.sizes.values()) + sum(map(len, tables.edges.values())) > _HUGE


def full_batch_bytes(options: Architecture, tables: Dataset, feature_cells: int) -> int:
    """About the peak of a training step, as `benchmarks.training_step` measures it."""
    options = _LARGEST_OF_AUTO if options.model == "auto" else options
    nodes, arcs = sum(tables.sizes.values()), 2 * sum(map(len, tables.edges.values()))
    is_plain = options.norm == options.residual == "none" and options.model in (
        "gcn",
        "sage",
        "mlp",
    )
    per_node = options.hidden * options.layers * (3 if is_plain else 6) * len(tables.edges)
    messages = 4 * options.hidden if options.model == "mpnn" else 0
    per_arc = 12 + options.layers * (2 * options.heads * (options.model in _ATTENTIVE) + messages)
    return 4 * (feature_cells + nodes * per_node + arcs * per_arc)


def allowance(device: torch.device) -> int:
    """Half of a GPU's memory, or a quarter of a machine's, which also holds the tables."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory) // 2
    import psutil

    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.is_file() else "max"
    return int(min(psutil.virtual_memory().total, math.inf if limit == "max" else int(limit))) // 4


def predicts_in_parts(
    options: Architecture, tables: Dataset, feature_cells: int, device: torch.device
) -> bool:
    needed = full_batch_bytes(options, tables, feature_cells)
    if ranks.count() > 1 or needed <= _SURELY_FITS:
        return ranks.count() > 1
    return any(table.is_mapped for table in tables.tables) or needed > allowance(device)


def settle_sampling(job: Job, tables: Dataset, feature_cells: int, rows: int) -> bool:
    """Whether to sample. If so, the job gets its defaults for an epoch of this many rows."""
    options, given = job.architecture, job.training.fanout
    blocker = obstacle(options) or "--consistency" * bool(job.training.consistency)
    needed = full_batch_bytes(options, tables, feature_cells)
    need = f"about {needed / 1e9:.1f} GB" if needed > _SURELY_FITS else "little memory"
    fanout = parse_fanout(given) if given else ()
    if fanout and blocker:
        raise InputError(f"{blocker} needs the whole graph at once, so it cannot take --fanout.")
    if options.model in BASELINES:
        return False
    is_too_large = needed > _SURELY_FITS and needed > allowance(job.device)
    if not fanout and (given or blocker or not (is_too_large or ranks.count() > 1)):
        if is_too_large or ranks.count() > 1:
            cost = f"needs {need}" if is_too_large else "every rank repeats"
            job.notes.warn(f"{blocker or '--fanout off'} takes the whole graph, which {cost}.")
        else:
            job.notes.say(f"Training is full-batch, which needs {need} (or give --fanout).")
        return False

    defaults: Settings = {"layers": len(fanout)} if len(fanout) > 1 else {}
    if defaults and job.options.get("layers", len(fanout)) != len(fanout):
        raise InputError(f"--fanout {given} has {len(fanout)} hops, for {options.layers} --layers.")
    steps = math.ceil(rows / job.training.batch_size)
    defaults["patience"] = int(np.clip(_STEPS_OF_PATIENCE // steps, 3, job.training.patience or 3))
    defaults["epochs"] = int(np.clip(_MOST_STEPS // steps, 20, job.training.epochs))
    hops = fitted(fanout or _DEFAULT_FANOUT, defaults.get("layers", options.layers))
    job.settle_more(defaults | {"fanout": ",".join(map(str, hops))})
    reason = "as asked" if fanout else f"since full-batch needs {need}"
    reason = reason if ranks.count() == 1 else f"shared among {ranks.count()} ranks"
    job.notes.say(
        f"Training is sampled, {reason}: --fanout {job.training.fanout} "
        f"--batch-size {job.training.batch_size}."
    )
    return True


def fitted(fanout: tuple[int, ...], layers: int) -> list[int]:
    """Cut short, or with its last count repeated."""
    return [*fanout, *fanout[-1:] * layers][:layers]
