"""What the user asked for, and the settings that each candidate model gets from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

from vicinal.errors import InputError, check_choice
from vicinal.options import (
    BOTH,
    EMBEDDINGS,
    GROUPS,
    TFIDF,
    Architecture,
    ColumnRoles,
    DataOptions,
    Decisions,
    Forecast,
    Recipe,
    SchemaOptions,
    SplitOptions,
    Training,
    option_names,
    parse_fanout,
    take,
)
from vicinal.registry import AUTO, MODELS, TASKS, ModelSpec, TaskSpec, models_for


@dataclass(frozen=True, kw_only=True)
class Settings(Architecture, Training):
    """The value of every option for one model. `Request.resolve` makes them."""

    family: str
    has_time: bool = False
    has_triples: bool = False

    @property
    def spec(self) -> ModelSpec:
        return _spec_of(self.model)

    @property
    def edge_inputs(self) -> set[str]:
        return self.spec.edge_inputs(self)

    @property
    def requires_full_graph(self) -> str | None:
        """The option, if any, for which even prediction needs the whole graph at once."""
        return self.spec.requires_full_graph(self) or ("--diffusion" if self.diffusion else None)

    @property
    def is_sampled(self) -> bool:
        can_sample = self.spec.is_network and not self.requires_full_graph
        return can_sample and self.fanout not in (None, "off")

    @property
    def fanout_by_layer(self) -> list[int]:
        """The fan-out, cut short or with its last count repeated. -1 stands for all neighbours."""
        counts = parse_fanout(self.fanout or "off") or (-1,)
        return [counts[min(layer, len(counts) - 1)] for layer in range(self.layers)]

    @property
    def wl_rounds(self) -> int | None:
        """The rounds of WL refinement that bound what a network can tell apart. None is all."""
        hops = self.spec.hops(self)
        if hops is None:
            return None
        if self.spec.normalises_by_degree or self.diffusion:
            hops += 1
        if self.structure == "degrees":
            hops += 2  # These features include the neighbours' degrees.
        return hops + self.diffusion

    @property
    def stored_options(self) -> tuple[str, ...]:
        """The options that this model's predictions depend on."""
        with_time = self.spec.options_with_time if self.has_time else ()
        return self.spec.options + with_time + (("text_features",) if self.text_features else ())

    @property
    def effective_options(self) -> set[str]:
        """The options that make any difference to this model, given the values of the others."""
        effective = {*self.stored_options, *self.spec.fitting_options}
        has_batches = self.is_sampled or self.has_time or self.has_triples
        if not (has_batches or TASKS[self.family].takes_graphs):
            effective -= {"batch_size"}
        if not (self.spec.is_network or TASKS[self.family].takes_graphs):
            effective -= {"cycles"}
        if self.has_time:  # These need the whole graph, with all of its future.
            effective -= {"structure", "cycles", "consistency"}
        return effective

    @property
    def counts_paths(self) -> bool:
        """Whether it describes pairs by the short paths between them."""
        if self.spec.is_network:
            return self.pair_features and "pair_features" in option_names(
                Architecture, family=self.family
            )
        return self.spec.uses_graph

    @property
    def is_reference(self) -> bool:
        """Whether this is a model that the verdict would compare against."""
        return self.spec.is_reference and not self.wl_rounds and self.structure != "positions"


class Sources(NamedTuple):
    """The tables as the user gave them: paths, frames, or lists or maps of those."""

    nodes: Any = None
    edges: Any = None
    graphs: Any = None
    labels: Any = None
    database: Any = None

    def check_for(self, task: TaskSpec) -> None:
        has_graph = any(each is not None for each in (self.nodes, self.edges, self.graphs))
        if task.takes_database and has_graph:
            raise InputError(
                f"The {task.name} task takes --database, and no nodes, edges or graphs."
            )
        if self.database is not None and not task.takes_database:
            raise InputError(f"The {task.name} task takes no --database. That is for `fit future`.")


@dataclass(frozen=True)
class Request:
    """One call of `fit`."""

    task: TaskSpec
    sources: Sources
    label: tuple[str, ...]
    given: Recipe
    # These are filled in once the tables have been read.
    data_defaults: Recipe = field(default_factory=dict)
    has_time: bool = False
    has_triples: bool = False

    @classmethod
    def of(
        cls, task: str, sources: Sources, label: Sequence[str] | str | None, options: Recipe
    ) -> "Request":
        """Check every option now, so that a bad one fails before any table is read."""
        check_choice("task", task, TASKS)
        refuse_unknown(options, TASKS[task])
        sources.check_for(TASKS[task])
        given = {name: value for name, value in options.items() if value is not None}
        if isinstance(given.get("relation"), tuple | list):
            given["relation"] = ":".join(map(str, given["relation"]))
        for group in GROUPS:
            take(group, given)
        if given.get("text_features", TFIDF) != TFIDF and "text_model" not in given:
            raise InputError(f"--text-features {given['text_features']} needs --text-model.")
        return cls(TASKS[task], sources, label_names(label), given)

    def resolve(self, recipe: Recipe | None = None, forced: Recipe | None = None) -> Settings:
        """Settle every option for the model that the recipe names, or else the user's.

        From weakest to strongest: the option's own default, the task's, the data's, the model's,
        the recipe, what the user gave, and what is `forced`.
        """
        recipe = recipe or {}
        model = recipe.get("model", self.model)
        if self.has_triples and (stand_in := _spec_of(model).stand_in_with_triples):
            recipe = {**recipe, **stand_in}
            model = stand_in["model"]
        if self.has_time and (stand_in := _spec_of(model).stand_in_with_time):
            recipe = {**recipe, **stand_in}
            model = stand_in["model"]
        values = {
            **self.task.defaults,
            **({"text_features": EMBEDDINGS} if "text_model" in self.given else {}),
            **self.data_defaults,
            **_spec_of(model).defaults,
            **{name: value for name, value in recipe.items() if value is not None},
            **self.given,
            **(forced or {}),
            "model": model,
        }
        return take(
            Settings,
            values,
            family=self.task.family,
            has_time=self.has_time,
            has_triples=self.has_triples,
        )

    def with_given(self, options: Recipe) -> "Request":
        return replace(self, given={**self.given, **options})

    def with_defaults(self, defaults: Recipe) -> "Request":
        return replace(self, data_defaults={**self.data_defaults, **defaults})

    def recorded(self, settings: Settings) -> dict[str, Any]:
        """List the settings that this task takes and that bear on the result, for metrics.json."""
        family = self.task.family
        names = option_names(Architecture, Training, family=family)
        recorded = {n: getattr(settings, n) for n in names if n not in ("resume", "repeat")}
        for group in self.split, self.decisions:
            recorded |= {n: getattr(group, n) for n in option_names(type(group), family=family)}
        return recorded | {"refit": self.refits}

    @property
    def model(self) -> str:
        return self.given.get("model", AUTO.name)

    @property
    def is_auto(self) -> bool:
        return _spec_of(self.model) is AUTO

    @cached_property
    def settings(self) -> Settings:
        return self.resolve()

    @cached_property
    def roles(self) -> ColumnRoles:
        return take(ColumnRoles, self.given)

    @cached_property
    def data(self) -> DataOptions:
        return take(DataOptions, self.given)

    @cached_property
    def forecast(self) -> Forecast:
        return take(Forecast, self.given)

    @cached_property
    def schema(self) -> SchemaOptions:
        return take(SchemaOptions, self.given)

    @cached_property
    def split(self) -> SplitOptions:
        values = {**self.task.defaults, **self.given}
        is_open = not self.given.keys() & {"split_column", "time_column", "test_fraction", "folds"}
        return take(
            SplitOptions,
            values,
            from_user=frozenset(self.given),
            folds_if_small=is_open and self.is_auto and self.refits,
        )

    @property
    def text_form(self) -> str:
        """What text columns are encoded as, so that every candidate finds its own form."""
        if "text_model" not in self.given:
            return TFIDF
        return self.given.get("text_features", BOTH if self.is_auto else EMBEDDINGS)

    @property
    def split_seed(self) -> int:
        return self.given.get("split_seed", self.settings.seed)

    @cached_property
    def decisions(self) -> Decisions:
        return take(Decisions, self.given)

    @property
    def refits(self) -> bool:
        is_usual = self.is_auto or _spec_of(self.model).holds_links
        default = self.task.defaults.get("refit", is_usual and "split_column" not in self.given)
        return bool(self.given.get("refit", default))

    @property
    def reserved_columns(self) -> list[str]:
        """The columns that are neither features nor weights."""
        split = self.split
        of_split = filter(None, [split.split_column, split.group_column, split.time_column])
        return [
            *self.label,
            *self.data.ignore,
            *of_split,
            *filter(None, [self.data.relation_column]),
        ]


def _spec_of(model: str) -> ModelSpec:
    return AUTO if model == AUTO.name else MODELS[model]


def label_names(label: Any) -> tuple[str, ...]:
    return tuple(map(str, [label] if isinstance(label, str | int) else label or []))


def refuse_unknown(given: Recipe, task: TaskSpec) -> None:
    known = option_names(*GROUPS, family=task.family)
    for name in given:
        if name not in known:
            near = get_close_matches(name, known, 1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            raise InputError(f"The {task.name} task has no option {name!r}.{hint}")
    if given.get("model") is not None:
        check_choice("--model", given["model"], models_for(task.family))
