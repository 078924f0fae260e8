"""The forms of the tasks over graphs: their tables' columns, and an example of a request."""

from typing import Any

from vicinal.data.clock import table_key
from vicinal.estimators import Ensemble
from vicinal.features.columns import ColumnEncoders
from vicinal.graph.graph import Relation
from vicinal.tasks.forms import Form, HeldSample, Row, TableForm
from vicinal.tasks.table_encoder import TableEncoder

_NEW_ID = "new"
_MADE_UP_IDS = ["a", "b"]
_MADE_UP_MOLECULE = "CCO"
_MADE_UP_TIME = 1_735_689_600e6  # As a date in microseconds, this is the start of 2025.


class GraphForms:
    """If no graph is held, an example has a tiny graph of its own."""

    def __init__(self, encoder: TableEncoder, ensemble: Ensemble, held: HeldSample | None) -> None:
        self._encoder = encoder
        self._columns = encoder.columns_by_table(ensemble)
        self._is_held = held is not None
        self._ids = held.ids if held else dict.fromkeys(encoder.schema.ids, _MADE_UP_IDS)
        self._lists = held.lists if held else frozenset()
        self._time = held.time if held and held.time is not None else _MADE_UP_TIME

    def for_nodes(self) -> Form:
        (node_type,) = self._encoder.subject.seed_types
        if not self._is_held:
            return Form(self._tables(), ("ids",), {"A whole graph": self._whole_graph()})
        relations = self._encoder.schema.edges
        relation = next(each for each in relations if node_type in each[::2])
        ends = [_NEW_ID, self._ids[relation.destination][0]]
        if relation.source != node_type:
            ends = [self._ids[relation.source][0], _NEW_ID]
        nodes = {node_type: [self._node(node_type, _NEW_ID).example]}
        edges = {table_key(relation): [self._edge(relation, *ends).example]}
        examples = {
            "A new node": self._request(nodes, edges),
            "Held nodes": {"ids": self._ids[node_type]},
        }
        return Form(self._tables(), ("ids",), examples)

    def for_pairs(self, options: tuple[str, ...]) -> Form:
        relation = self._encoder.subject.relation
        assert relation is not None
        ends = self._ids[relation.source][0], self._ids[relation.destination][-1]
        columns = self._row(self._encoder.example_columns)
        pair = self._edge_form(relation, self._ends(relation, *ends) | columns)
        graph = {} if self._is_held else self._whole_graph()
        examples = {"A pair": graph | {"pairs": [pair.example]}}
        if "top" in options and self._is_held:
            examples["Recommendations"] = {"ids": [ends[0]], "top": 3}
        if self._is_held:
            edges = {table_key(relation): [self._edge(relation, *ends).example]}
            examples["A new edge"] = self._request({}, edges)
        return Form(self._tables() | {"pairs": {"pairs": pair}}, options, examples)

    def _tables(self) -> dict[str, dict[str, TableForm]]:
        schema = self._encoder.schema
        return {
            "nodes": {name: self._node(name, _NEW_ID) for name in schema.ids},
            "edges": {table_key(each): self._edge(each, *_MADE_UP_IDS) for each in schema.edges},
        }

    def _whole_graph(self) -> dict[str, Any]:
        schema = self._encoder.schema
        nodes = {n: [self._node(n, key).example for key in _MADE_UP_IDS] for n in schema.ids}
        edges = {table_key(r): [self._edge(r, *_MADE_UP_IDS).example] for r in schema.edges}
        return self._request(nodes, edges)

    def _request(self, nodes: dict[str, list[Row]], edges: dict[str, list[Row]]) -> dict[str, Any]:
        """A graph with one type, or one relation, needs no name for it."""
        schema = self._encoder.schema
        fields = ("nodes", nodes, len(schema.ids)), ("edges", edges, len(schema.edges))
        return {
            field: tables if kinds > 1 else next(iter(tables.values()))
            for field, tables, kinds in fields
            if tables
        }

    def _node(self, node_type: str, key: Any) -> TableForm:
        column = self._encoder.schema.ids[node_type] or "id"
        row = {column: key} | self._row(self._columns[node_type])
        return self._with_time(node_type, TableForm(row, ids=(column,)))

    def _edge(self, relation: Relation, source: Any, target: Any) -> TableForm:
        row = self._ends(relation, source, target)
        if weight := self._encoder.schema.edges[relation].weight:
            row[weight] = 1.0
        return self._edge_form(relation, row | self._row(self._columns[table_key(relation)]))

    def _edge_form(self, relation: Relation, row: Row) -> TableForm:
        """The row starts with its two ends."""
        return self._with_time(table_key(relation), TableForm(row, ids=tuple(row)[:2]))

    def _row(self, columns: ColumnEncoders) -> Row:
        row = columns.example_row()
        return row | {name: str(row[name]).split() for name in row.keys() & self._lists}

    def _ends(self, relation: Relation, source: Any, target: Any) -> Row:
        roles = self._encoder.schema.edges[relation]
        row = {str(roles.source): source, str(roles.target): target}
        triples = self._encoder.triples
        if triples and relation == self._encoder.subject.relation:
            row[triples["column"]] = triples["relations"][0]
        return row

    def _with_time(self, table: str, form: TableForm) -> TableForm:
        clock = self._encoder.clock
        if clock is None or table not in clock.date_formats:
            return form
        time = clock.show(self._time) if clock.has_dates else float(self._time)
        return form._replace(example=form.example | {clock.column: time}, optional=(clock.column,))


def form_for_graphs(ensemble: Ensemble, smiles: list[str], graph_id: str | None) -> Form:
    """Molecules are rows of `graphs`. Any other graph has rows in all three tables."""
    own = {table: each.example_row() for table, each in ensemble.columns_by_table.items()}
    if smiles:
        row = dict.fromkeys(smiles, _MADE_UP_MOLECULE) | own.get("graphs", {})
        return Form(
            {"graphs": {"graphs": TableForm(row, smiles=tuple(smiles))}},
            (),
            {"A molecule": {"graphs": [row]}},
        )
    key = {graph_id or "graph": _NEW_ID}
    source, target = _MADE_UP_IDS
    edge = key | {"source": source, "target": target} | own.get("edges", {})
    if any(getattr(each.estimator.encoder, "weight_scale", None) for each in ensemble.members):
        edge["weight"] = 1.0
    example = {
        "graphs": [key | own.get("graphs", {})],
        "nodes": [key | {"id": node} | own.get("nodes", {}) for node in _MADE_UP_IDS],
        "edges": [edge],
    }
    ids = *key, "id", "source", "target"
    tables = {name: {name: TableForm(rows[0], ids)} for name, rows in example.items()}
    return Form(tables, (), {"A graph": example})
