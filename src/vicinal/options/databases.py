"""The options that say what to predict from a database, and how its tables fit together."""

from dataclasses import dataclass

from vicinal.options.declaring import Options, option
from vicinal.options.headings import Heading


@dataclass(frozen=True, kw_only=True)
class Forecast(Options):
    """What is predicted, for whom, and from when."""

    heading = Heading.PREDICTING

    entity: str | None = option(
        None,
        "The table whose rows the predictions are about. If they have no table, name the column "
        "of their ids, as in ratings.user_id.",
        placeholder="TABLE",
        tasks="future",
        usual_in="future",
    )
    events: str | None = option(
        None,
        "The table that --outcome is computed from. If it has several keys to the entities, name "
        "one, as in payments.payer_id.",
        placeholder="TABLE[.COLUMN]",
        tasks="future",
        usual_in="future",
    )
    outcome: str | None = option(
        None,
        "An SQL aggregate over an entity's events in the window, such as count(*) = 0 or "
        "coalesce(sum(amount), 0). Where it is NULL, there is no example.",
        placeholder="SQL",
        tasks="future",
        usual_in="future",
    )
    window: str | None = option(
        None,
        "How far ahead the outcome looks, such as 12h, 30d, 4w, 3mo or 1y. With --labels, it is "
        "how long each label takes to become known.",
        placeholder="SPAN",
        tasks="future",
        usual_in="future",
    )
    active: str | None = option(
        None,
        "Keep only the entities that have had an event this recently, such as 365d.",
        placeholder="SPAN",
        tasks="future",
        usual_in="future",
    )
    at: str | None = option(
        None,
        "The present. No later row is used. By default, it is the database's last time, or the "
        "last event's if that is much earlier.",
        placeholder="TIME",
        tasks="future",
        heading=Heading.READING,
    )


@dataclass(frozen=True, kw_only=True)
class SchemaOptions(Options):
    """Corrections to the keys and times that are found."""

    heading = Heading.READING

    key: tuple[str, ...] = option(
        (),
        "A foreign key, as in orders.buyer=customers.id. Join several columns with +, or write "
        "orders.buyer=none to remove a key. Repeat it for several.",
        placeholder="TABLE.COLUMN=TABLE.COLUMN",
        tasks="future",
    )
    time: tuple[str, ...] = option(
        (),
        "The column that dates a table's rows, or the key that they inherit their times through. "
        "TABLE.COLUMN+1mo makes rows known that much later, and TABLE=none leaves a table without "
        "a time. Repeat it for several.",
        placeholder="TABLE.COLUMN",
        tasks="future",
    )
