"""What is predicted. A task makes the examples, and decides what a model may see of the data."""

from vicinal.tasks.base import Query, Task
from vicinal.tasks.problem import Problem, Problems, Traits

__all__ = ["Problem", "Problems", "Query", "Task", "Traits"]
