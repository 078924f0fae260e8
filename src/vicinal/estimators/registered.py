"""Makes a model of a user's layer or network. What it can do is found by trying it."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from vicinal.errors import InputError
from vicinal.estimators.backbones import build_stack
from vicinal.models.factories import (
    Factory,
    build_layer,
    check_factory,
    check_layer_factory,
    checked_module,
    wanted_by,
)
from vicinal.models.own_network import OwnNetwork
from vicinal.nn.linear import Linear
from vicinal.nn.probing import Behaviour, behaviour_of
from vicinal.nn.signatures import signature_of
from vicinal.options import Architecture
from vicinal.registry import TASKS, ModelSpec
from vicinal.registry.models import AROUND_A_NETWORK, network_spec
from vicinal.registry.specs import FEATURES, WEIGHTS
from vicinal.settings import Settings
from vicinal.training import seeded

_TRIAL_EDGE_DIM = 3
# Wider features, such as one-hot ids, are sparse and would be too large as a dense matrix.
# Model files depend on this number.
_WIDEST_DENSE_INPUT = 4096


class Registered(ABC):
    def __init__(self, name: str, factory: Factory, whole_graph: bool) -> None:
        self.name = name
        self.factory = factory
        self._whole_graph = whole_graph
        self._trials: dict[tuple[int, int], tuple[set[str], Behaviour]] = {}

    @abstractmethod
    def spec(self) -> ModelSpec: ...

    @abstractmethod
    def _build(
        self, settings: Settings, in_channels: int, out_channels: int, edge_channels: Any
    ) -> nn.Module: ...

    @abstractmethod
    def _trial_module(self, options: Architecture) -> tuple[nn.Module, int]:
        """Return the user's module, with `hidden` channels at both ends, and its allowed hops."""

    def _abilities(self) -> dict[str, Any]:
        return {
            "backbone": self._backbone,
            "stand_in_with_triples": None,
            "edge_inputs": lambda options: self._trial(options)[0],
            "hops": self._hops,
            "requires_full_graph": self._requires_full_graph,
            "floats_per_arc": lambda options: 4 * options.hidden,  # It may hold every message.
        }

    def _trial(self, options: Architecture) -> tuple[set[str], Behaviour]:
        """Return the values on edges that the module takes, and how it behaves."""
        key = options.hidden, options.layers
        if key not in self._trials:
            with seeded(0):
                module, hops = self._trial_module(options)
            names = signature_of(module).names
            inputs = set[str]()
            like = {}
            if "edge_weight" in names:
                inputs.add(WEIGHTS)
                like["edge_weight"] = torch.empty(0)
            if "edge_attr" in names and wanted_by(self.factory, edge_dim=None):
                inputs.add(FEATURES)
                like["edge_attr"] = torch.empty(0, _TRIAL_EDGE_DIM)
            self._trials[key] = inputs, behaviour_of(module, options.hidden, like, hops)
        return self._trials[key]

    def _hops(self, options: Architecture) -> int | None:
        _, behaviour = self._trial(options)
        return None if self._whole_graph or behaviour.obstacle else options.layers

    def _requires_full_graph(self, options: Architecture) -> str | None:
        if self._whole_graph:
            return f"--model {self.name}"
        _, behaviour = self._trial(options)
        if behaviour.can_be_sampled:
            return None
        return f"--model {self.name}, which {behaviour.obstacle},"

    def _backbone(
        self, settings: Settings, in_channels: int, out_channels: int, edge_channels: Any
    ) -> nn.Module:
        _, behaviour = self._trial(settings)
        if behaviour.remembers_graph:
            raise InputError(
                f"--model {self.name} {behaviour.obstacle}, but fit and predict give it others. "
                "Turn off its cache, such as PyG's cached=True."
            )
        # With times, each example's past is one graph of a batch.
        if behaviour.mixes_graphs and (settings.has_time or TASKS[settings.family].takes_graphs):
            raise InputError(
                f"--model {self.name} mixes the graphs of a batch, so one example would see "
                "another. Give its forward a `batch` argument, and pool within each graph."
            )
        module = self._build(settings, in_channels, out_channels, edge_channels)
        for key, value in module.state_dict().items():
            if not isinstance(value, Tensor):
                raise InputError(f"A model file holds only tensors, and {key} is not one.")
            if is_lazy(value):
                raise InputError(
                    f"--model {self.name} leaves the size of {key} open. Build it from the "
                    "in_channels that the factory is given, and not from -1."
                )
        if next(module.parameters(), None) is None:
            raise InputError(f"--model {self.name} has no parameters to learn.")
        return module


class RegisteredLayer(Registered):
    def spec(self) -> ModelSpec:
        check_layer_factory(self.factory)
        return network_spec(
            self.name,
            registered_as="layer",
            # The layer then gets dense features of one width, however wide or sparse the data is.
            defaults={"input_linear": True, "output_linear": True},
            **self._abilities(),
        )

    def _build(
        self, settings: Settings, in_channels: int, out_channels: int, edge_channels: Any
    ) -> nn.Module:
        return build_stack(settings, in_channels, out_channels, edge_channels, conv=self.factory)

    def _trial_module(self, options: Architecture) -> tuple[nn.Module, int]:
        return build_layer(self.factory, options.hidden, options.hidden, _TRIAL_EDGE_DIM), 1


class RegisteredNetwork(Registered):
    def spec(self) -> ModelSpec:
        optional = self._optional(Architecture(), None) if callable(self.factory) else {}
        check_factory(self.factory, in_channels=1, out_channels=1, **optional)
        return network_spec(
            self.name,
            registered_as="network",
            options=(*AROUND_A_NETWORK, "hidden", "layers", "dropout"),
            is_relational=False,
            **self._abilities(),
        )

    def _build(
        self, settings: Settings, in_channels: int, out_channels: int, edge_channels: Any
    ) -> nn.Module:
        hidden = settings.hidden
        has_input = settings.input_linear or in_channels > _WIDEST_DENSE_INPUT
        width = hidden if settings.output_linear else out_channels
        return OwnNetwork(
            Linear(in_channels, hidden) if has_input else None,
            self._network(settings, hidden if has_input else in_channels, width, edge_channels),
            Linear(hidden, out_channels) if settings.output_linear else None,
            width=width,
            hops=settings.layers,
            input_dropout=settings.input_dropout or 0.0,
        )

    def _trial_module(self, options: Architecture) -> tuple[nn.Module, int]:
        network = self._network(options, options.hidden, options.hidden, _TRIAL_EDGE_DIM)
        return network, options.layers

    def _network(
        self, options: Architecture, in_channels: int, out_channels: int, edge_dim: int | None
    ) -> nn.Module:
        optional = self._optional(options, edge_dim)
        return checked_module(
            self.factory(in_channels=in_channels, out_channels=out_channels, **optional)
        )

    def _optional(self, options: Architecture, edge_dim: int | None) -> dict[str, Any]:
        return wanted_by(
            self.factory,
            hidden_channels=options.hidden,
            num_layers=options.layers,
            dropout=options.dropout,
            edge_dim=edge_dim,
        )
