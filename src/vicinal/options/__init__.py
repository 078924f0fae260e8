"""Every option of a job, declared once for the Python API and the command line."""

from collections.abc import Collection

from vicinal.errors import check_choice
from vicinal.options.databases import Forecast, SchemaOptions
from vicinal.options.declaring import (
    Options,
    Recipe,
    field_of,
    fields_for,
    flag,
    heading_of,
    help_of,
    no_effect,
    option_names,
    take,
)
from vicinal.options.headings import Heading
from vicinal.options.models import (
    BOTH,
    EMBEDDINGS,
    TFIDF,
    Architecture,
    Training,
    format_fanout,
    parse_fanout,
)
from vicinal.options.tables import METRIC_NAMES, ColumnRoles, DataOptions, Decisions, SplitOptions

__all__ = [
    "BOTH",
    "EMBEDDINGS",
    "GROUPS",
    "METRIC_NAMES",
    "TFIDF",
    "Architecture",
    "ColumnRoles",
    "DataOptions",
    "Decisions",
    "Forecast",
    "Heading",
    "Options",
    "Recipe",
    "SchemaOptions",
    "SplitOptions",
    "Training",
    "field_of",
    "fields_for",
    "flag",
    "format_fanout",
    "heading_of",
    "help_of",
    "no_effect",
    "option_names",
    "parse_fanout",
    "refuse_unknown_columns",
    "take",
]

GROUPS = (
    Forecast,
    SchemaOptions,
    ColumnRoles,
    DataOptions,
    SplitOptions,
    Decisions,
    Architecture,
    Training,
)


def refuse_unknown_columns(given: Collection[str]) -> None:
    for name in given:
        check_choice("option", name, option_names(ColumnRoles))
