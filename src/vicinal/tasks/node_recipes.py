"""The networks that auto tries for nodes, chosen by what the data is like."""

import numpy as np

from vicinal.features.cycles import simple_graph
from vicinal.features.label_inputs import label_channels
from vicinal.options import Recipe
from vicinal.tasks.base import Recipes
from vicinal.tasks.problem import Problem
from vicinal.tasks.tabular_recipes import binning, with_bins

_FEW_LABELS = 0.1  # This is a share of the nodes.
_HOMOPHILOUS = 0.3
_ENOUGH_PAIRS = 200
_MOST_CHANNELS = 200  # Of more classes, a sample tells whether neighbours agree.
_LARGE_WORK = 500_000
_HIGH_DEGREE = 40

# These have residuals and normalisation, after Platonov et al. (2023) and Luo et al. (2024).
_RESIDUAL: Recipe = {
    "input_linear": True,
    "output_linear": True,
    "residual": "linear",
    "norm": "batch",
    "layers": 3,
    "dropout": 0.2,
    "weight_decay": 0.0,
    "averaging": 0.8,
    "lr": 0.01,
    "epochs": 1000,
    "patience": 80,
}
# This comes close in a fraction of the time, so it is the one to have when time is short.
_QUICK: Recipe = {"residual": "plain", "layers": 2, "hidden": 32, "lr": 0.02, "patience": 50}
_DEEP: Recipe = {"layers": 8, "hidden": 32, "lr": 0.02}
# With few labels, dropout is heavy, and the unlabelled nodes serve as a guide.
_FRUGAL: Recipe = {"dropout": 0.6, "epochs": 400, "patience": 100, "consistency": 1.0}


def networks(problem: Problem) -> Recipes:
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


def _with_time(problem: Problem) -> Recipes:
    recipes: Recipes = {
        "sage": {"model": "sage"},
        "gat": {"model": "gat"},
        "shallow sage": {"model": "sage", "layers": 1, "dropout": 0.3},
        "gcn": {"model": "gcn"},
    }
    if problem.traits.has_edge_features:
        recipes = {"gine": {"model": "gine"}} | recipes
    return with_bins(recipes, problem)


def _without_time(problem: Problem) -> Recipes:
    traits = problem.traits
    is_homophilous = not traits.is_huge and _homophily(problem) > _HOMOPHILOUS
    has_many_labels = len(problem.train) >= _FEW_LABELS * traits.nodes
    rich = {**_RESIDUAL, "structure": "degrees", "label_inputs": has_many_labels}
    rich |= binning(problem)
    if traits.is_sparse:
        rich |= {"dropout": 0.5, "weight_decay": 1e-4}
    frugal = {**_FRUGAL, "row_normalize": traits.is_sparse}

    recipes: Recipes = {}
    if is_homophilous and not has_many_labels:
        recipes |= {
            "diffused mlp": {**frugal, "model": "mlp", "diffusion": 10},
            "frugal gcn": {**frugal, "model": "gcn"},
            "diffused gcn": {**frugal, "model": "gcn", "diffusion": 4, "consistency": 0.5},
            "gat": {**frugal, "model": "gat", "heads": 8, "attention_dropout": 0.5, "lr": 0.005},
        }
    recipes["quick sage"] = {**rich, **_QUICK, "model": "sage"}
    if traits.has_edge_features:
        recipes["gine"] = {**rich, "model": "gine"}
    if is_homophilous and has_many_labels:
        recipes["gcn with labels"] = {"model": "gcn", "label_inputs": True, "weight_decay": 5e-5}
    # Elsewhere a few hops reach all that matters, or all that a fan-out allows.
    if not (is_homophilous or traits.is_sampled or traits.arcs > _HIGH_DEGREE * traits.nodes):
        recipes["deep sage"] = {
            **_RESIDUAL,
            **_DEEP,
            "model": "sage",
            "label_inputs": has_many_labels,
        }
    recipes["residual gcn"] = {**rich, "model": "gcn", "layers": 4}
    recipes["residual gat"] = {**rich, "model": "gat"}
    recipes["residual sage"] = {**rich, "model": "sage", "norm": "layer", "lr": 0.005}
    plain = ["sage"] if traits.work > _LARGE_WORK else ["gcn", "sage", "cheb"]
    return recipes | {name: {"model": name} for name in plain}


def _homophily(problem: Problem) -> float:
    """Correlate the training labels of neighbours: 0 at chance, and 1 if they always agree.

    If few labelled nodes are adjacent, those two steps apart count too.
    """
    dataset = problem.data.dataset
    a = simple_graph(dataset.ends(), dataset.num_nodes)
    channels = label_channels(problem.data, problem.targets)
    is_known = channels[:, -1].astype(float)
    y = channels[:, :-1][:, :: problem.targets.width // _MOST_CHANNELS + 1].astype(float)
    y = (y - y[is_known > 0].mean(0)) * is_known[:, None]
    squares = (y**2).sum(1)
    labelled_neighbours = a @ is_known
    agreement = (y * (a @ y)).sum()
    pairs = is_known @ labelled_neighbours
    if pairs < _ENOUGH_PAIRS:
        agreement += ((a @ y) ** 2).sum() - (a @ squares).sum()
        pairs += labelled_neighbours @ (labelled_neighbours - 1)
    return float(agreement / max(pairs * np.mean(squares[is_known > 0]), 1e-9))
