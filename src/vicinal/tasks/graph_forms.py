"""The forms of the tasks over graphs: their tables' columns, and examples of requests."""

from typing import Any

from vicinal.data.clock import table_key
from vicinal.estimators import Ensemble
from vicinal.graph.graph import Relation
from vicinal.io.graphs.ends import USUAL_SOURCES, USUAL_TARGETS
from vicinal.io.graphs.roles import WEIGHTS
from vicinal.tasks.forms import (
    Column,
    Form,
    HeldSample,
    Row,
    TableForm,
    example_row,
    feature_columns,
    id_column,
)
from vicinal.tasks.recognising import RELATION_COLUMNS
from vicinal.tasks.table_encoder import TableEncoder

_NEW_ID = "new"
_MADE_UP_IDS = ["a", "b"]
_MADE_UP_MOLECULE = "CCO"
_MADE_UP_TIME = 1_735_689_600e6  # As a date in microseconds, this is the start of 2025.
_ID_NAMES = "id", "node_id", "node"
_WEIGHT = Column(1.0, may_be_blank=False, aliases=tuple(WEIGHTS))


class GraphForms:
    """If no graph is held, an example has a tiny graph of its own."""

    def __init__(self, encoder: TableEncoder, ensemble: Ensemble, held: HeldSample | None) -> None:
        self._encoder = encoder
        self._columns = encoder.columns_by_table(ensemble)
        self._labels = _label_columns(ensemble) if ensemble.uses_labels else {}
        self._is_held = held is not None
        self._ids = held.ids if held else dict.fromkeys(encoder.schema.ids, _MADE_UP_IDS)
        self._lists = held.lists if held else frozenset()
        self._time = held.time if held and held.time is not None else _MADE_UP_TIME

    def for_nodes(self) -> Form:
        (node_type,) = self._encoder.subject.seed_types
        held_ids = self._ids[node_type]
        ids = {"id": id_column(held_ids[0], self._encoder.schema.ids[node_type])}
        tables = {"ids": {"ids": ids}, **self._tables()}
        if not self._is_held:
            return Form(tables, (), {"A whole graph": self._whole_graph()})
        relation = next(each for each in self._encoder.schema.edges if node_type in each[::2])
        ends = [_NEW_ID, self._ids[relation.destination][0]]
        if relation.source != node_type:
            ends = [self._ids[relation.source][0], _NEW_ID]
        nodes = {node_type: [example_row(self._node(node_type, _NEW_ID))]}
        edges = {table_key(relation): [example_row(self._edge(relation, *ends))]}
        examples = {"A new node": self._request(nodes, edges), "Held nodes": {"ids": held_ids}}
        return Form(tables, (), examples, predicted=node_type)

    def for_pairs(self, has_top: bool) -> Form:
        relation = self._encoder.subject.relation
        assert relation is not None
        ends = self._ids[relation.source][0], self._ids[relation.destination][-1]
        pair = self._ends(relation, *ends) | self._relation_column(relation, is_optional=True)
        pair |= feature_columns(self._encoder.example_columns.example_row(), self._lists)
        pair |= self._time_column(table_key(relation))
        tables = self._tables() | {"pairs": {"pairs": pair}}
        graph = {} if self._is_held else self._whole_graph()
        examples = {"A pair": graph | {"pairs": [example_row(pair)]}}
        if has_top:
            names = self._encoder.schema.edges[relation].source, "source", "head"
            source = {"id": id_column(ends[0], *names)}
            tables["ids"] = {"ids": source | self._relation_column(relation, is_optional=True)}
        if has_top and self._is_held:
            examples["Recommendations"] = {"ids": [ends[0]], "top": 3}
        if self._is_held:
            edges = {table_key(relation): [example_row(self._edge(relation, *ends))]}
            examples["A new edge"] = self._request({}, edges)
        return Form(tables, ("top",) if has_top else (), examples, predicted=table_key(relation))

    def _tables(self) -> dict[str, dict[str, TableForm]]:
        schema = self._encoder.schema
        return {
            "nodes": {name: self._node(name, _NEW_ID) for name in schema.ids},
            "edges": {table_key(each): self._edge(each, *_MADE_UP_IDS) for each in schema.edges},
        }

    def _whole_graph(self) -> dict[str, Any]:
        schema = self._encoder.schema
        nodes = {n: [example_row(self._node(n, key)) for key in _MADE_UP_IDS] for n in schema.ids}
        edges = {table_key(r): [example_row(self._edge(r, *_MADE_UP_IDS))] for r in schema.edges}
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
        subject = self._encoder.subject
        form = {self._encoder.schema.ids[node_type] or "id": id_column(key, *_ID_NAMES)}
        form |= self._features(node_type) | self._time_column(node_type)
        is_predicted = not subject.is_pairs and node_type in subject.seed_types
        return form | self._labels if is_predicted else form

    def _edge(self, relation: Relation, source: Any, target: Any) -> TableForm:
        name = table_key(relation)
        form = self._ends(relation, source, target) | self._relation_column(relation)
        form |= self._features(name) | self._time_column(name)
        if weight := self._encoder.schema.edges[relation].weight:
            form[weight] = _WEIGHT
        return form | self._labels if relation == self._encoder.subject.relation else form

    def _features(self, table: str) -> TableForm:
        return feature_columns(self._columns[table].example_row(), self._lists)

    def _ends(self, relation: Relation, source: Any, target: Any) -> TableForm:
        roles = self._encoder.schema.edges[relation]
        return {
            str(roles.source): id_column(source, *USUAL_SOURCES),
            str(roles.target): id_column(target, *USUAL_TARGETS),
        }

    def _relation_column(self, relation: Relation, is_optional: bool = False) -> TableForm:
        triples = self._encoder.triples
        if triples is None or relation != self._encoder.subject.relation:
            return {}
        column = id_column(triples["relations"][0], *RELATION_COLUMNS)
        return {triples["column"]: column._replace(is_optional=is_optional)}

    def _time_column(self, table: str) -> TableForm:
        clock = self._encoder.clock
        if clock is None or table not in clock.date_formats:
            return {}
        time = clock.show(self._time) if clock.has_dates else float(self._time)
        return {clock.column: Column(time, is_optional=True)}


def form_for_graphs(ensemble: Ensemble, smiles: list[str], graph_id: str | None) -> Form:
    """Molecules are rows of `graphs`. Any other graph has rows in all three tables."""
    own = {n: feature_columns(each.example_row()) for n, each in ensemble.columns_by_table.items()}
    if smiles:
        molecule = Column(_MADE_UP_MOLECULE, "smiles", aliases=("smiles",) * (len(smiles) == 1))
        form = dict.fromkeys(smiles, molecule) | own.get("graphs", {})
        example = {"graphs": [example_row(form)]}
        return Form({"graphs": {"graphs": form}}, (), {"A molecule": example})
    key = {graph_id or "graph": id_column(_NEW_ID, "graph", "graph_id")}
    source, target = _MADE_UP_IDS
    ends = {
        "source": id_column(source, *USUAL_SOURCES),
        "target": id_column(target, *USUAL_TARGETS),
    }
    forms = {
        "graphs": key | own.get("graphs", {}),
        "nodes": key | {"id": id_column(source, *_ID_NAMES)} | own.get("nodes", {}),
        "edges": key | ends | own.get("edges", {}),
    }
    if any(getattr(each.estimator.encoder, "weight_scale", None) for each in ensemble.members):
        forms["edges"]["weight"] = _WEIGHT
    example = {name: [example_row(form)] for name, form in forms.items()}
    example["nodes"].append(example["nodes"][0] | {"id": target})
    return Form({name: {name: form} for name, form in forms.items()}, (), {"A graph": example})


def _label_columns(ensemble: Ensemble) -> TableForm:
    """A row's label is an input to the predictions for other rows."""
    form = {}
    for target in ensemble.targets.each:
        is_plain_number = target.classes is None and not target.has_bounds
        example = float(f"{target.centre:.3g}") if is_plain_number else None
        name = target.item_of[0] if target.item_of else target.column
        form[name] = Column(example, "label", is_optional=True)
    return form
