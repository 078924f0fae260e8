"""How any neural network is fitted, saved and loaded."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from vicinal.data.examples import Examples
from vicinal.errors import quoted
from vicinal.estimators.base import Estimator
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_encoder import GraphEncoder
from vicinal.features.graph_inputs import GraphInputs
from vicinal.models.gnn import attends
from vicinal.ops.features import device_of
from vicinal.ops.sparse import SparseMatrix
from vicinal.settings import Settings
from vicinal.store.checking import DamagedError, checked
from vicinal.store.records import NetworkRecord, Shape, State
from vicinal.training import History, Objective, Run, loop, seeded
from vicinal.training.planning import is_taken_in_parts


class Network(Estimator):
    """A subclass says what its inputs are, how it is built, and what it learns from."""

    encoder_class: ClassVar[Any] = GraphEncoder
    shape: Shape
    module: Any
    _first_weights: dict[str, Any] | None = None

    @abstractmethod
    def encode(self, data: Any, run: Run) -> Any:
        """Turn the data into this network's inputs."""

    @abstractmethod
    def measure(self, data: Any, inputs: Any, examples: Examples) -> Shape:
        """Return the sizes that `build` needs, given the training examples."""

    @abstractmethod
    def build(self, settings: Settings) -> nn.Module:
        """Make the module from `self.shape`."""

    @abstractmethod
    def objective(self, data: Any, examples: Examples, validation: Examples, run: Run) -> Objective:
        """Say what is learnt from these training examples in each epoch."""

    def fit(self, data: Any, train: Examples, validation: Examples, run: Run) -> History:
        if self.encoder is None:
            self.encoder = self.encoder_class.fit(data, train, self.settings, run.notes)
        inputs = self.inputs(data, run)
        self.shape = self.measure(data, inputs, train)
        with seeded(self.settings.seed):
            module = self.build(self._with_input_dropout(inputs))
            if self._first_weights:
                module.load_state_dict(self._first_weights)
            objective = self.objective(data, train, validation, run)
            history = loop.train(module, objective, self.settings, run)
        self.module = module  # It is kept only now, so that a failure leaves the earlier one.
        return history

    def continue_from(self, earlier: Self) -> None:
        self.encoder = earlier.encoder
        self._first_weights = earlier.module.state_dict()

    def inputs(self, data: Any, run: Run) -> Any:
        return data.derive(self, lambda: self.encode(data, run))

    def once_for_module(self, data: Any, compute: Callable[[], Tensor]) -> Tensor:
        """Return `compute()`, a pass over the whole graph, which serves until the next fit."""
        last_pass: dict[nn.Module, Tensor] = data.derive((self, "last pass"), dict)
        if self.module not in last_pass:
            last_pass.clear()
            last_pass[self.module] = compute()
        return last_pass[self.module]

    def ready(self, run: Run) -> Any:
        """Return the fitted module, on the run's device."""
        return self.module.to(run.device)

    def encode_graph(self, data: EncodedTables, run: Run, last_channels: Any = None) -> GraphInputs:
        """Encode one graph: on the device, or on the CPU if it is to be taken in parts."""
        is_in_parts = is_taken_in_parts(self.settings, data, run.device)
        device = torch.device("cpu") if is_in_parts else run.device
        inputs = self.encoder.encode(data, self.settings, device, run.notes, last_channels)
        return replace(inputs, is_in_parts=is_in_parts)

    @property
    def columns_by_table(self) -> dict[str, ColumnEncoders]:
        return self.encoder.columns_by_table

    @property
    def attends(self) -> bool:
        return attends(getattr(self.module, "backbone", self.module))

    def attention(self, data: Any, run: Run) -> list[Any]:
        inputs = self.inputs(data, run)
        module = self.module.to(device_of(inputs.x))  # A graph in parts stays on the CPU.
        return inputs.topology.apply(getattr(module, "backbone", module).attention, inputs.x)

    def remarks(self) -> list[str]:
        if self.settings.unroll and "unroll" in self.settings.spec.options:
            return [f"The state is that after {self.settings.unroll} steps, converged or not."]
        return []

    def state(self) -> NetworkRecord:
        weights = dict(self.module.state_dict())
        return {"encoder": self.encoder.state(), "shape": self.shape, "weights": weights}

    def load(self, state: State) -> None:
        record = checked(NetworkRecord, state)
        self.encoder = self.encoder_class.load(record["encoder"])
        self.shape = record["shape"]
        self.module = self.build(self.settings).eval()
        load_weights(self.module, record["weights"])

    def _with_input_dropout(self, inputs: Any) -> Settings:
        settings = self.settings
        if settings.input_dropout is None and isinstance(inputs.x, SparseMatrix):
            return replace(settings, input_dropout=settings.dropout)
        return settings


def load_weights(module: nn.Module, weights: dict[str, Tensor]) -> None:
    needed = module.state_dict()
    if extra := sorted(weights.keys() - needed.keys()):
        raise DamagedError(f"The file has the weights {quoted(extra)}, which the network lacks.")
    for name, tensor in needed.items():
        if name not in weights:
            raise DamagedError(f"The network has the weight {name!r}, which the file lacks.")
        if not is_lazy(tensor) and tensor.shape != weights[name].shape:
            raise DamagedError(
                f"The weight {name!r} is {list(weights[name].shape)} in the file, "
                f"but {list(tensor.shape)} in the network."
            )
    module.load_state_dict(weights)
