"""Whatever can be fitted, saved and asked for predictions. Each model has a file of its own."""

from vicinal.estimators.base import Estimator
from vicinal.estimators.building import build_estimator
from vicinal.estimators.ensemble import Ensemble, Member

__all__ = ["Ensemble", "Estimator", "Member", "build_estimator"]
