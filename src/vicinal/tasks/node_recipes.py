"""The candidates and baselines for nodes, chosen by what the data is like."""

import numpy as np

from vicinal.features.cycles import simple_graph
from vicinal.features.label_inputs import label_channels
from vicinal.options import Recipe
from vicinal.settings import Settings
from vicinal.tasks.base import Recipes
from vicinal.tasks.problem import Problem

_FEW_LABELS = 0.1  # This is a share of the nodes.
_HOMOPHILOUS = 0.3
_ENOUGH_PAIRS = 200
_LARGE_WORK = 500_000
_HIGH_DEGREE = 40

# These have residuals and normalisation, after Platonov et al. (2023) and Luo et al. (2024).
_RESIDUAL: Recipe = {
    "input_linear": True,
    "output_linear": True,
    "residual": "linear",
    "norm": "layer",
    "layers": 3,
    "dropout": 0.2,
    "weight_decay": 0.0,
    "averaging": 0.8,
    "lr": 0.005,
    "epochs": 1000,
    "patience": 80,
}
_DEEP: Recipe = {**_RESIDUAL, "norm": "batch", "layers": 10, "lr": 0.01, "patience": 100}
# With few labels, dropout is heavy, and the unlabelled nodes serve as a guide.
_FRUGAL: Recipe = {"dropout": 0.6, "epochs": 400, "patience": 100, "consistency": 1.0}
_LINEAR: Recipe = {"model": "mlp", "layers": 1, "weight_decay": 0.005, "tempered": True}


def candidates(problem: Problem) -> Recipes:
    traits = problem.traits
    recipes = _with_time(problem) if problem.request.has_time else _without_time(problem)
    if traits.is_directed:
        one_way = recipes["sage"] if problem.request.has_time else {**_RESIDUAL, "model": "sage"}
        recipes = {name: {**each, "reverse_messages": True} for name, each in recipes.items()}
        recipes["one-way sage"] = one_way
    if not traits.has_features and not problem.request.has_time:
        recipes = {name: {"structure": "positions", **each} for name, each in recipes.items()}
        recipes["gin on degrees"] = {**_RESIDUAL, "model": "gin", "structure": "degrees"}
    return recipes


def baselines(problem: Problem, named: Settings | None) -> Recipes:
    """Models that ignore the graph get the same care, or the comparison would flatter it."""
    data = problem.data
    has_columns = bool(data.columns[data.subject.seed_types[0]])
    recipes: Recipes = {}
    if has_columns:
        like_named = problem.request.recorded(named) if named and named.spec.is_network else {}
        recipes["no_graph"] = {**like_named, "model": "mlp"}
        recipes["trees"] = {"model": "trees"}
    if not problem.traits.is_huge:
        recipes["label_propagation"] = {"model": "label-propagation"}
    if has_columns and named is None:
        recipes["linear"] = _LINEAR
        if problem.request.has_time:  # Its defaults would add hidden layers.
            recipes["linear"] = {**_LINEAR, "input_linear": False, "output_linear": False}
        if problem.traits.is_sparse:
            frugal = {**_FRUGAL, "row_normalize": True}
            recipes["frugal mlp"] = {**frugal, "model": "mlp", "tempered": True}
        else:
            recipes["residual mlp"] = {**_RESIDUAL, "model": "mlp", "tempered": True}
    return recipes | {"constant": {"model": "constant"}}


def _with_time(problem: Problem) -> Recipes:
    recipes: Recipes = {
        "sage": {"model": "sage"},
        "gat": {"model": "gat"},
        "shallow sage": {"model": "sage", "layers": 1, "dropout": 0.3},
        "gcn": {"model": "gcn"},
    }
    if problem.traits.has_edge_features:
        return {"gine": {"model": "gine"}} | recipes
    return recipes


def _without_time(problem: Problem) -> Recipes:
    traits = problem.traits
    is_homophilous = not traits.is_huge and _homophily(problem) > _HOMOPHILOUS
    has_many_labels = len(problem.train) >= _FEW_LABELS * traits.nodes
    rich = {**_RESIDUAL, "structure": "degrees", "label_inputs": has_many_labels}
    if traits.is_sparse:
        rich |= {"dropout": 0.5, "weight_decay": 1e-4}
    frugal = {**_FRUGAL, "row_normalize": traits.is_sparse}

    recipes: Recipes = {}
    if traits.has_edge_features:
        recipes["gine"] = {**rich, "model": "gine"}
    if is_homophilous and has_many_labels:
        recipes["gcn with labels"] = {"model": "gcn", "label_inputs": True, "weight_decay": 5e-5}
    elif is_homophilous:
        recipes |= {
            "diffused mlp": {**frugal, "model": "mlp", "diffusion": 10},
            "frugal gcn": {**frugal, "model": "gcn"},
            "diffused gcn": {**frugal, "model": "gcn", "diffusion": 4, "consistency": 0.5},
            "gat": {**frugal, "model": "gat", "heads": 8, "attention_dropout": 0.5, "lr": 0.005},
        }
    recipes["residual sage"] = {**rich, "model": "sage"}
    recipes["residual gat"] = {**rich, "model": "gat"}
    if is_homophilous or traits.arcs > _HIGH_DEGREE * traits.nodes:
        # A few hops reach all that matters.
        recipes["residual gcn"] = {**rich, "model": "gcn", "norm": "batch", "layers": 4}
    else:
        # Sampled training is only as deep as its fan-out.
        recipes["residual gcn" if traits.is_sampled else "deep gcn"] = {**_DEEP, "model": "gcn"}
    plain = ["sage"] if traits.work > _LARGE_WORK else ["gcn", "sage", "cheb"]
    return recipes | {name: {"model": name} for name in plain}


def _homophily(problem: Problem) -> float:
    """Correlate the training labels of neighbours: 0 at chance, and 1 if they always agree.

    If few labelled nodes are adjacent, those two steps apart count too.
    """
    dataset = problem.data.dataset
    a = simple_graph(dataset.ends(), dataset.num_nodes)
    channels = label_channels(problem.data, problem.targets).astype(float)
    is_known = channels[:, -1]
    y = channels[:, :-1]
    y = (y - y[is_known > 0].mean(0)) * is_known[:, None]
    squares = (y**2).sum(1)
    labelled_neighbours = a @ is_known
    agreement = (y * (a @ y)).sum()
    pairs = is_known @ labelled_neighbours
    if pairs < _ENOUGH_PAIRS:
        agreement += ((a @ y) ** 2).sum() - (a @ squares).sum()
        pairs += labelled_neighbours @ (labelled_neighbours - 1)
    return float(agreement / max(pairs * np.mean(squares[is_known > 0]), 1e-9))
