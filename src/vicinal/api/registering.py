"""Names a user's own layer or network, so that `fit` can take it as its `model`."""

import re
from collections.abc import Callable

from torch import nn

from vicinal.errors import InputError
from vicinal.estimators.registered import RegisteredLayer, RegisteredNetwork
from vicinal.registry import AUTO, MODELS, register_model


def register_layer(
    name: str, factory: Callable[..., nn.Module], *, whole_graph: bool = False
) -> None:
    """Let `fit(model=name)` stack your layer, for the node, edge, link and graph tasks.

    The layer is a module with `forward(x, edge_index)`, which maps dense `[nodes, in_channels]`
    features and a `[2, edges]` tensor to `[nodes, out_channels]`. It is also given `edge_weight`,
    `edge_attr` and `batch` if its `forward` names them. Vicinal tries it on a small graph to find
    out whether it can be sampled.

    A model file holds the name and the weights, but no code. So a program that loads the file must
    make the same registration first.

    Args:
        name: A name that no built-in model has. Registering it again replaces the factory.
        factory: A class or function that is called as `factory(in_channels, out_channels)` for
            each layer. If it names `edge_dim`, it gets the width of the edge features, or None.
        whole_graph: Never sample the graph, and never predict from only a part of it.
    """
    _check_name(name)
    register_model(RegisteredLayer(name, factory, whole_graph).spec())


def register_network(
    name: str, factory: Callable[..., nn.Module], *, whole_graph: bool = False
) -> None:
    """Let `fit(model=name)` train your network, for the node, edge, link and graph tasks.

    The network has the same `forward` as a layer in `register_layer`, and gives a row for each
    node. `fit` adds whatever the task needs after that, such as pooling or a decoder of pairs. It
    can be sampled if it looks no more than `layers` hops away.

    Args:
        name: A name that no built-in model has. Registering it again replaces the factory.
        factory: A class or function that takes the keywords `in_channels` and `out_channels`. It
            also gets those of `hidden_channels`, `num_layers`, `dropout` and `edge_dim` that it
            names. The first three come from the options `hidden`, `layers` and `dropout`.
        whole_graph: Never sample the graph, and never predict from only a part of it.
    """
    _check_name(name)
    register_model(RegisteredNetwork(name, factory, whole_graph).spec())


def _check_name(name: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*", name):
        raise InputError(
            f"A model's name is a letter and then letters, digits, '-', '_' or '.', not {name!r}."
        )
    built_in = {AUTO.name, *(each.name for each in MODELS.values() if not each.registered_as)}
    if name.replace("_", "-") in built_in:  # Baselines are reported with underscores.
        raise InputError(f"{name!r} is a built-in model. Choose another name, such as 'my-{name}'.")
