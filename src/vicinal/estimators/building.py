"""Makes the estimator that some settings call for."""

from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.estimators.base import Estimator
from vicinal.estimators.text_form import OnTextForm
from vicinal.registry import imported
from vicinal.settings import Settings


def build_estimator(settings: Settings, targets: Targets) -> Estimator:
    estimator = _of_the_model(settings, targets)
    return OnTextForm(estimator) if settings.text_features else estimator


def _of_the_model(settings: Settings, targets: Targets) -> Estimator:
    spec = settings.spec
    family = settings.family
    if settings.has_triples:
        if spec.estimator_of_triples is None:
            raise InputError(f"--model {spec.name} cannot tell relations apart. Choose complex.")
        return imported(spec.estimator_of_triples)(settings, targets)
    if family not in spec.estimators:
        raise InputError(f"--model {spec.name} is for knowledge graphs. Give --relation-column.")
    if settings.has_time and family in spec.estimators_with_time:
        return imported(spec.estimators_with_time[family])(settings, targets)
    if settings.has_time and spec.uses_graph:
        raise InputError(f"{spec.name} would see later edges, so it cannot take --time-column.")
    return imported(spec.estimators[family])(settings, targets)
