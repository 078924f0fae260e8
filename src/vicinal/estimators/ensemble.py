"""A saved model is a weighted sum of its members' outputs, with its calibration."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.data.targets import Outputs, Targets
from vicinal.errors import InputError
from vicinal.estimators.base import Estimator
from vicinal.estimators.building import build_estimator
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import Encoded
from vicinal.kernels.memory import as_tensor
from vicinal.notes import Notes
from vicinal.options import Architecture, Recipe, Training, option_names, take
from vicinal.registry import MODELS
from vicinal.settings import Settings
from vicinal.store.checking import DamagedError, NewerFormatError, RegistrationError
from vicinal.store.records import EnsembleRecord, MemberRecord
from vicinal.training import Run


class Member(NamedTuple):
    name: str
    estimator: Estimator
    weight: float
    factors: Tensor  # For each output, this is the weight over the member's own temperature.


@dataclass(frozen=True)
class Ensemble:
    """The first member is the lead, which gives embeddings. Its weight may be 0.

    If any member can do without known labels, the lead is one that can.
    """

    members: list[Member]
    targets: Targets
    lead_targets: Targets | None = None  # This calibrates the lead when it predicts alone.

    @property
    def lead(self) -> Estimator:
        return self.members[0].estimator

    @property
    def uses_labels(self) -> bool:
        return any(member.estimator.uses_labels for member in self.members)

    @property
    def columns_by_table(self) -> dict[str, ColumnEncoders]:
        of_members = [member.estimator.columns_by_table for member in self.members]
        return {
            table: ColumnEncoders.joined(each[table] for each in of_members if table in each)
            for table in dict.fromkeys(table for each in of_members for table in each)
        }

    @property
    def members_without_reach(self) -> list[Member]:
        """The members whose outputs may depend on any part of the graph."""
        return [each for each in self.members if each.weight and each.estimator.reach is None]

    @property
    def reach(self) -> int | None:
        """This is as in `Estimator`."""
        if self.members_without_reach:
            return None
        return max(each.estimator.reach or 0 for each in self.members if each.weight)

    def predict(self, data: Encoded, examples: Examples, run: Run) -> Outputs:
        used = [member for member in self.members if member.weight]
        outputs = [member.estimator.predict(data, examples, run) for member in used]
        return blended(outputs, [member.factors for member in used], self.targets)

    def link_factors(self) -> list[tuple[Estimator, float]]:
        """List the members of a link model with the factors on their logits, heaviest first."""
        members = sorted(self.members, key=lambda each: -each.weight)
        return [(each.estimator, float(each.factors[1])) for each in members if each.weight]

    def suited_to(self, data: Encoded, notes: Notes) -> "Ensemble":
        """Return the lead alone where the labels that the others rely on are of no use."""
        return self.for_another_graph(notes) if data.is_another_graph else self

    def for_another_graph(self, notes: Notes) -> "Ensemble":
        if self.lead_targets is None:
            return self
        outcome = f"{self.lead.settings.model} predicts alone"
        if self.lead.uses_labels:
            outcome = "predictions will be poor"
        notes.warn(f"This is not the training graph, so its labels are of no use, and {outcome}.")
        alone = self.members[0]._replace(weight=1.0, factors=torch.ones(self.targets.width))
        return replace(self, members=[alone], targets=self.lead_targets)

    def state(self) -> EnsembleRecord:
        return {
            "members": [_member_state(member) for member in self.members],
            "targets": self.targets.state(),
            "lead_targets": self.lead_targets.state() if self.lead_targets else None,
        }

    @classmethod
    def load(cls, record: EnsembleRecord, job: Recipe) -> "Ensemble":
        """`job` has the fields of `Settings` that are no options, such as the family."""
        targets = Targets.load(record["targets"])
        members = [_load_member(each, targets, job) for each in record["members"]]
        if not any(member.weight for member in members):
            raise DamagedError("No member has any weight.")
        lead_targets = Targets.load(record["lead_targets"]) if record["lead_targets"] else None
        return cls(members, targets, lead_targets)


def blended(outputs: list[Tensor], factors: list[Tensor], targets: Targets) -> Outputs:
    """Sum the members' outputs by their factors, which for a number are their weights."""

    def total(rows: slice) -> Array:
        terms = [each[rows] * factor for each, factor in zip(outputs, factors, strict=True)]
        return torch.stack(terms).sum(0).numpy(force=True)

    mean = as_tensor(scratch.stacked(map(total, scratch.slices(*outputs[0].shape))))
    spread = torch.zeros(len(mean), len(targets.each))
    for k, (target, (column, *_)) in enumerate(
        zip(targets.each, targets.output_ranges, strict=True)
    ):
        if target.classes is None:
            for each, factor in zip(outputs, factors, strict=True):
                spread[:, k] += factor[column] * (each[:, column] - mean[:, column]) ** 2
    return Outputs(mean, spread.sqrt())


def _member_state(member: Member) -> MemberRecord:
    settings = member.estimator.settings
    record: MemberRecord = {
        "name": member.name,
        "weight": member.weight,
        "factors": member.factors,
        "options": {name: getattr(settings, name) for name in ("model", *settings.stored_options)},
        "state": member.estimator.state(),
    }
    if settings.spec.registered_as:
        record["registered_as"] = settings.spec.registered_as
    return record


def _load_member(record: MemberRecord, targets: Targets, job: Recipe) -> Member:
    options = record["options"]
    if unknown := options.keys() - option_names(Architecture, Training):
        raise NewerFormatError(f"the option {min(unknown)!r}")
    model = str(options["model"])
    kind = record.get("registered_as")
    if model not in MODELS or MODELS[model].registered_as != kind:
        raise _unregistered(model, kind) if kind else NewerFormatError(f"the model {model!r}")
    settings = take(Settings, options, **job)
    estimator = build_estimator(settings, targets)
    try:
        estimator.load(record["state"])
    except (DamagedError, InputError) as error:
        if kind is None:
            raise
        raise RegistrationError(
            f"The {kind} that is registered as {model!r} is not the one that was trained. {error} "
            f"Register the {kind} as it was then, or fit again."
        ) from error
    return Member(record["name"], estimator, record["weight"], record["factors"])


def _unregistered(model: str, kind: str) -> RegistrationError:
    return RegistrationError(
        f"The model {model!r} is a {kind} of your own, and a model file holds no code. "
        f"Register it first, as for training: vicinal.register_{kind}({model!r}, ...)."
    )
