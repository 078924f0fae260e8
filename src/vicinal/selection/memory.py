"""Estimates the peak of a whole job's memory. `benchmarks.budgets` compares it with the truth."""

from dataclasses import replace

from vicinal.features.encoded import EncodedTables
from vicinal.selection.budget import can_train_networks
from vicinal.tasks import Problem
from vicinal.training import Run
from vicinal.training.planning import full_batch_bytes

_LIBRARIES = 0.6e9
_PER_EDGE_ROW = 200  # The row is held as ids, as numbers, as arcs, and in its split.
_PER_OUTPUT = 45  # It is held by each member, blended, as a probability, and in the table.
_PER_FEATURE = 16  # Trees hold it in the shared rows, and as a double of their own.
_GRAPH_FEATURES_PER_COLUMN = 6
_FEWEST_AND_MOST_FEATURES = 40, 300
_PER_PAIR_ROW = 500  # Hiding a fold of the pairs copies the graph, and lays it out for paths.


def estimated_bytes(problem: Problem, search_seconds: float, run: Run) -> float | None:
    """Return None for whole graphs, for sampled training, and for a device's own memory."""
    data = problem.data
    if not isinstance(data, EncodedTables) or problem.traits.is_sampled or run.device.type != "cpu":
        return None
    request = problem.request
    settings = request.settings
    edge_rows = data.dataset.num_edge_rows
    held = _LIBRARIES + _PER_EDGE_ROW * edge_rows + 12 * data.feature_cells

    if request.is_auto or (settings.spec.uses_graph and not settings.spec.is_network):
        columns = sum(x.shape[1] for x in data.features.values())
        fewest, most = _FEWEST_AND_MOST_FEATURES
        width = min(fewest + _GRAPH_FEATURES_PER_COLUMN * columns, most)
        held += _PER_FEATURE * width * data.dataset.num_nodes
        held += _PER_PAIR_ROW * edge_rows if data.subject.is_pairs else 0
    training = 0
    if request.is_auto and can_train_networks(problem, search_seconds):
        training = full_batch_bytes(replace(settings, residual="plain"), data, run.device)
    elif settings.spec.is_network and not request.is_auto:
        training = full_batch_bytes(settings, data, run.device)
    return held + training + _PER_OUTPUT * len(problem.rows) * problem.targets.width
