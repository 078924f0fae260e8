"""The jobs, as `vicinal.fit` and `vicinal.load`."""

from vicinal.api.fitting import Result, fit
from vicinal.api.predictor import Predictor, load

__all__ = ["Predictor", "Result", "fit", "load"]
