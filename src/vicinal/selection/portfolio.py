"""The recipes that `auto` tries, likeliest first, and the time that it takes by default."""

import numpy as np

from vicinal.defaults import Settings
from vicinal.options import Architecture, take
from vicinal.tasks.problem import Problem, Traits
from vicinal.tasks.scale import obstacle

Recipes = dict[str, Settings]

_FEW_LABELS = 0.1  # of the nodes
_HOMOPHILOUS = 0.3
_SMALL, _LARGE = 50_000, 500_000  # in `Traits.work`
_KERNEL_CELLS_PER_SECOND = 1e6

# Residuals and normalisation, after Platonov et al. (2023) and Luo et al. (2024).
_RESIDUAL: Settings = {"input_linear": True, "output_linear": True, "residual": "linear"}
_RESIDUAL |= {"norm": "layer", "layers": 3, "dropout": 0.2, "weight_decay": 0.0, "averaging": 0.8}
_RESIDUAL |= {"lr": 0.005, "epochs": 1000, "patience": 80}
_DEEP = _RESIDUAL | {"norm": "batch", "layers": 10, "lr": 0.01, "patience": 100}
# With few labels: heavy dropout, and the unlabelled nodes as a guide.
_FRUGAL: Settings = {"dropout": 0.6, "epochs": 400, "patience": 100, "consistency": 1.0}
_FOR_FULL_BATCHES = "layers", "epochs", "patience", "averaging", "consistency"


def default_budget(traits: Traits) -> float:
    return float(np.clip(round(60 * (traits.work / _SMALL) ** 0.8, -1), 60, 480))


def portfolio(task: str, problem: Problem, budget: float) -> Recipes:
    if task == "graph":
        return _for_graphs(problem, budget)
    if task == "node":
        return _for_nodes(problem.traits, len(problem.supervision.split.train))
    return _for_edges() if task == "edge" else _for_links(problem.traits)


def without_graph(task: str, problem: Problem) -> Recipes:
    """The same care for models that ignore the graph, or the comparison would flatter it."""
    if task != "node" or "no_graph" not in problem.baselines:
        return {}
    recipes: Recipes = {
        "linear": {"model": "mlp", "layers": 1, "weight_decay": 0.005, "tempered": True}
    }
    if problem.traits.is_sparse:
        return recipes | {
            "frugal mlp": _FRUGAL | {"model": "mlp", "row_normalize": True, "tempered": True}
        }
    return recipes | {"residual mlp": _RESIDUAL | {"model": "mlp", "tempered": True}}


def for_sampling(recipes: Recipes, traits: Traits) -> Recipes:
    """Those that can be sampled, with the fan-out's depth, and epochs of many steps each."""
    kept = {}
    for name, recipe in recipes.items():
        if not obstacle(take(Architecture, recipe)):
            own = {key: value for key, value in recipe.items() if key not in _FOR_FULL_BATCHES}
            own |= {"layers": 1} if recipe.get("layers") == 1 else {}
            if traits.is_huge and "structure" in own:
                own["structure"] = "none" if traits.has_features else "degrees"
            kept[name.replace("deep", "residual")] = own
    return kept


def _for_nodes(traits: Traits, labels: int) -> Recipes:
    is_homophilous, is_large = traits.homophily > _HOMOPHILOUS, traits.work > _LARGE
    has_many = labels >= _FEW_LABELS * traits.nodes
    rich = _RESIDUAL | {"structure": "degrees", "label_inputs": has_many}
    rich |= {"dropout": 0.5, "weight_decay": 1e-4} if traits.is_sparse else {}
    frugal = _FRUGAL | {"row_normalize": traits.is_sparse}

    smoothing: Recipes = {}
    if is_homophilous and not has_many:
        smoothing = {
            "diffused mlp": frugal | {"model": "mlp", "diffusion": 10},
            "frugal gcn": frugal | {"model": "gcn"},
            "diffused gcn": frugal | {"model": "gcn", "diffusion": 4, "consistency": 0.5},
            "gat": frugal | {"model": "gat", "heads": 8, "attention_dropout": 0.5, "lr": 0.005},
        }
    elif is_homophilous:
        smoothing = {
            "gcn with labels": {"model": "gcn", "label_inputs": True, "weight_decay": 5e-5}
        }
    recipes: Recipes = smoothing | {
        "residual sage": rich | {"model": "sage"},
        "residual gat": rich | {"model": "gat"},
        "deep gcn": _DEEP | {"model": "gcn"},
        "gcn": {"model": "gcn"},
        "sage": {"model": "sage"},
        "cheb": {"model": "cheb"},
    }
    if is_homophilous or traits.arcs > 40 * traits.nodes:  # a few hops reach all that matters
        recipes["deep gcn"] = rich | {"model": "gcn", "norm": "batch", "layers": 4}
        recipes = {name.replace("deep", "residual"): each for name, each in recipes.items()}
    if is_large:
        del recipes["cheb"], recipes["gcn"]
    if traits.has_edge_features:
        recipes = {"gine": rich | {"model": "gine"}} | recipes
    if traits.is_directed:
        recipes = {name: each | {"reverse_messages": True} for name, each in recipes.items()}
        recipes["one-way sage"] = _RESIDUAL | {"model": "sage"}
    if not traits.has_features:
        recipes = {name: {"structure": "positions"} | each for name, each in recipes.items()}
        recipes["gin on degrees"] = _RESIDUAL | {"model": "gin", "structure": "degrees"}
    return recipes


def _for_edges() -> Recipes:
    return {
        "sage": {"model": "sage"},
        "gat": {"model": "gat"},
        "sage without ids": {"model": "sage", "id_embeddings": "none", "layers": 2},
        "narrow gcn": {"model": "gcn", "hidden": 32, "dropout": 0.5, "weight_decay": 5e-4},
    }


def _for_links(traits: Traits) -> Recipes:
    recipes: Recipes = {
        "gcn": {"model": "gcn"},
        "sage": {"model": "sage"},
        "shallow gcn": {"model": "gcn", "layers": 1, "hidden": 128, "dropout": 0.5},
        "gat": {"model": "gat"},
    }
    if traits.has_features:
        return recipes | {"gcn with ids": {"model": "gcn", "id_embeddings": "all"}}
    return recipes | {"gcn without ids": {"model": "gcn", "id_embeddings": "none"}}


def _for_graphs(problem: Problem, budget: float) -> Recipes:
    main, supervision = "gine" if problem.traits.has_edge_features else "gin", problem.supervision
    recipes: Recipes = {
        main: {"model": main},
        f"mean {main}": {"model": main, "pool": "mean", "layers": 3, "jumping_knowledge": "cat"},
        "gatv2": {"model": "gatv2", "layers": 3, "hidden": 96},
        "max sage": {"model": "sage", "aggr": "max", "layers": 5},
    }
    cells = len(supervision.split.train) ** 2 * len(supervision.targets.each)
    if cells / _KERNEL_CELLS_PER_SECOND <= 0.1 * budget and len(supervision.split.train) <= 8000:
        recipes["wl"] = {"model": "wl"}
    return recipes
