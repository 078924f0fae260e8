"""The models and tasks that `fit` offers, and what each can do.

Nothing here imports PyTorch, so that `--help` is quick. That is why Vicinal's own classes are
named by their import paths. No path is ever read from a file.
"""

from vicinal.registry import future_models, link_models  # noqa: F401  (They register themselves.)
from vicinal.registry.models import AUTO, MODELS, models_for, register_model
from vicinal.registry.specs import ModelSpec, TaskSpec, Wording, imported
from vicinal.registry.tasks import TASKS, register_task

__all__ = [
    "AUTO",
    "MODELS",
    "TASKS",
    "ModelSpec",
    "TaskSpec",
    "Wording",
    "imported",
    "models_for",
    "register_model",
    "register_task",
]
