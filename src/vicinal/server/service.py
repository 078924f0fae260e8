"""Answers requests with one model, within the limits. It knows nothing of HTTP but its statuses."""

import json
from functools import partial
from typing import Any

import polars as pl

from vicinal.api.loaded import LoadedModel
from vicinal.data.drift import Drift
from vicinal.errors import InputError
from vicinal.notes import Notes, log, warnings_and_rest
from vicinal.server.bodies import Body
from vicinal.server.faults import RequestError, for_clients
from vicinal.server.options import ServiceOptions
from vicinal.server.tables import RequestTables
from vicinal.settings import Sources

_ROWS_WATCHED = 1000


class Service:
    """Building one loads the model and any tables, and tries the examples, so that it is warm."""

    def __init__(self, options: ServiceOptions) -> None:
        self.limits = options.limits
        self.model = LoadedModel.of_file(options.model)
        self._arguments = options.holding
        sources = Sources(options.nodes, options.edges, database=options.database)
        if any(each is not None for each in sources):
            self.model = self.model.holding(sources, **options.holding)
            self._arguments = {}
        self.form = self.model.form()
        # Single requests are too small to show drift, so the latest ones are watched together.
        self._recent = Drift(self.model.profile, memory=_ROWS_WATCHED)
        self._drifting: set[tuple[str, str]] = set()
        self.example_answer = self._warm_up()

    @property
    def drifting_measures(self) -> int:
        return len(self._drifting)

    def check(self, text: bytes | str) -> Body:
        """Refuse what is wrong or too large, as far as that can be seen without the model."""
        body = Body.parse(text, self.form)
        most = self.limits.max_rows
        if (rows := body.count_rows()) > most:
            raise RequestError(
                413, ([], f"The request has {rows:,} rows, and the limit is {most:,}.")
            )
        if (asked := self._count_asked(body)) > most:
            message = f"That asks for {asked:,} predictions, and the limit is {most:,}."
            raise RequestError(413, ([], message))
        return body

    def answer(self, body: Body) -> tuple[bytes, int]:
        """Return the answer as JSON, and its number of predictions."""
        notes = Notes(logged=False)
        rows, drift = self._predict(body, notes)
        self._watch(drift)
        text = '{"predictions":' + rows.write_json()
        warnings, _ = warnings_and_rest(notes.lines)
        if warnings:
            text += ',"warnings":' + json.dumps(list(map(for_clients, warnings)))
        return f"{text}}}".encode(), len(rows)

    def _predict(self, body: Body, notes: Notes) -> tuple[pl.DataFrame, Drift | None]:
        if self._count_asked(body) == 0 and body.model_dump(
            exclude={"top", "at"}, exclude_none=True
        ):
            return pl.DataFrame(), None
        tables = RequestTables(self.form, keeps_empty=self.model.holder is None, notes=notes)
        given = partial(tables.argument, body)
        try:
            sources = Sources(given("nodes"), given("edges"), given("graphs"))
            query = self.model.query(sources, **self._arguments | {"at": body.at}, notes=notes)
            query = query._replace(ids=given("ids"), pairs=given("pairs"), top=body.top)
            parts = []
            for part in self.model.parts(query):
                parts.append(part)
                if sum(map(len, parts)) > self.limits.max_rows:
                    message = f"The answer would pass the limit of {self.limits.max_rows:,} rows."
                    raise RequestError(413, ([], message))
        except InputError as error:
            raise tables.error_for(error) from error
        return pl.concat(parts), query.drift

    def _count_asked(self, body: Body) -> int:
        """Estimate the rows of the answer."""
        holder = self.model.holder
        if body.ids is not None or body.pairs is not None:
            asked = body.count_rows("ids", "pairs")
        elif holder is None or body.nodes is not None or body.edges is not None:
            asked = max(body.count_rows(name) for name in ("nodes", "edges", "graphs"))
        else:
            asked = holder.count_examples(has_top=body.top is not None)
        return asked * (body.top or 1)

    def _watch(self, drift: Drift | None) -> None:
        if drift is None:
            return
        self._recent.absorb(drift)
        drifting = {(each.measure, each.title + each.column) for each in self._recent.unusual()}
        if drifting - self._drifting:
            for finding in self._recent.findings():
                log.warning(f"In recent requests: {finding}")
        self._drifting = drifting

    def _warm_up(self) -> list[dict[str, Any]]:
        """Return the predictions for the first example."""
        answers = []
        for example in self.form.examples.values():
            try:
                rows, _ = self._predict(
                    Body.parse(json.dumps(example), self.form), Notes(quiet=True)
                )
            except RequestError as error:
                log.warning(f"An example request is refused: {error.detail[0]['msg']}")
            else:
                answers.append(json.loads(rows.write_json()))
        return answers[0] if answers else []
