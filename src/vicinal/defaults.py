"""Where a task or a model needs other defaults than those in `options`."""

from typing import Any

Settings = dict[str, Any]

FOR_TASK: dict[str, Settings] = {
    "node": {"batch_size": 1024},
    "edge": {
        "val_fraction": 0.1,
        "test_fraction": 0.1,
        "id_embeddings": "all",
        "layers": 1,
        "dropout": 0.3,
        "weight_decay": 1e-4,
        "averaging": 0.9,
        "patience": 40,
        "batch_size": 1024,
    },
    "link": {
        "val_fraction": 0.05,
        "test_fraction": 0.1,
        "dropout": 0.3,
        "weight_decay": 1e-4,
        "averaging": 0.8,
        "batch_size": 256,  # each link comes with three non-links
    },
    "graph": {
        "val_fraction": 0.1,
        "test_fraction": 0.1,
        "layers": 4,
        "dropout": 0.1,
        "norm": "batch",
        "residual": "plain",
        "input_linear": True,
        "lr": 0.002,
        "weight_decay": 1e-5,
        "epochs": 300,
        "patience": 30,
        "averaging": 0.7,
    },
}

_SUMS = {"norm": "batch", "output_linear": True}  # sums grow with the degree
_AUTOENCODER = {"hidden": 32, "dropout": 0.0, "weight_decay": 0.0, "averaging": 0.0}
_AUTOENCODER |= {"epochs": 200, "patience": 0}  # Kipf and Welling's settings
FOR_MODEL: dict[str, Settings] = {
    "gin": _SUMS,
    "gine": _SUMS | {"input_linear": True},
    "mpnn": {"input_linear": True, "output_linear": True},  # narrow messages
    # Gains for every feature would be too many, and the residual keeps the high frequencies.
    "spectral": {"input_linear": True, "output_linear": True, "residual": "plain"},
    "fixed-point": {"hidden": 32},
    "trees": {"epochs": 300, "patience": 20, "lr": 0.1},  # an epoch is a tree
    "forest": {"epochs": 10},  # of ten trees each
    "gae": _AUTOENCODER,
    "vgae": _AUTOENCODER,
    "patchy-san": {"hidden": 32, "dropout": 0.5, "lr": 0.001, "weight_decay": 5e-4},
}

# A type that hears from no other would be lost without the residual.
FOR_TYPES: Settings = {"input_linear": True, "output_linear": True, "residual": "plain"}
