"""What a task learns of one graph's tables, so that it can read others in the same way."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from vicinal.arrays import Array, distinct
from vicinal.data import timeline
from vicinal.data.clock import Clock, table_key
from vicinal.data.dataset import Dataset, Schema
from vicinal.data.examples import Examples, KnownLabels, Subject
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import EncodedTables, TrainingRows
from vicinal.features.matrices import dense
from vicinal.graph.graph import Relation
from vicinal.io.graphs.assembling import read_dataset
from vicinal.notes import Notes
from vicinal.options import ColumnRoles
from vicinal.store.records import StoredLabelsRecord, TablesTaskRecord, TriplesRecord
from vicinal.tasks.base import Query


@dataclass(frozen=True)
class TableEncoder:
    subject: Subject
    schema: Schema
    directed: bool
    node_columns: dict[str, ColumnEncoders]
    example_columns: ColumnEncoders  # These encode a predicted edge's own row.
    clock: Clock | None
    allows_repeats: bool = False
    triples: TriplesRecord | None = None

    def knowing_relations(self, dataset: Dataset, rows: Array) -> "TableEncoder":
        """If the predicted rows are triples, record the relations of these rows."""
        relation = self.subject.relation
        relations = dataset.edges[relation].relations if relation else None
        if relations is None or self.triples:
            return self
        names = relations.names_of(distinct(relations.codes[rows])).to_list()
        return replace(self, triples={"column": relations.column, "relations": names})

    def read(self, query: Query) -> Dataset:
        if query.sources.graphs is not None:
            raise InputError("This model takes --edges and --nodes, not --graphs.")
        notes = query.run.notes
        sources = query.sources
        dataset = read_dataset(sources.nodes, sources.edges, query.roles, notes, known=self.schema)
        dataset = replace(dataset, directed=self.directed)
        return self.clock.with_times(dataset) if self.clock else dataset

    def check_rows(self, dataset: Dataset, also_used: Collection[str], notes: Notes) -> None:
        """`also_used` are the labels, and the edge columns that some member takes.

        The dataset may lack some of the types and relations.
        """
        self._note_unused_columns(dataset, also_used, notes)
        if self.clock:
            self.clock.warn_of_undated_rows(dataset, self.subject.table_if_in(dataset), notes)

    def columns_by_table(self, ensemble: Ensemble) -> dict[str, ColumnEncoders]:
        """Return the encoders of each node type and relation, by the keys that `Clock` uses."""
        of_members = ensemble.columns_by_table
        found = dict(self.node_columns)
        for relation in self.schema.edges:
            name = table_key(relation)
            own = [self.example_columns] if relation == self.subject.relation else []
            found[name] = ColumnEncoders.joined([*own, *filter(None, [of_members.get(name)])])
        return found

    def encode(
        self,
        dataset: Dataset,
        known: KnownLabels | None,
        notes: Notes,
        training: TrainingRows | None = None,
    ) -> EncodedTables:
        features = {}
        for name, columns in self.node_columns.items():
            nodes = dataset.nodes[name]
            if columns and not nodes.id_column:
                raise InputError(
                    "The model was trained on node features. Give their table as --nodes."
                )
            features[name] = columns.encode(nodes.table, notes)
        return EncodedTables(
            dataset,
            self.subject,
            self.node_columns,
            features,
            self.example_columns,
            known,
            self.clock,
            training,
            allows_repeats=self.allows_repeats,
        )

    def examples(self, dataset: Dataset, y: np.ndarray | None, notes: Notes) -> Examples:
        """Make an example of each row of the predicted table."""
        subject = self.subject
        x = None
        if subject.is_pairs:
            x = dense(self.example_columns.encode(subject.table_in(dataset), notes))
        time = timeline.example_times(dataset, subject) if self.clock else None
        return replace(subject.examples_in(dataset), y=y, time=time, x=x)

    def _note_unused_columns(self, dataset: Dataset, used: Collection[str], notes: Notes) -> None:
        everywhere = [*used, self.clock.column if self.clock else None]
        everywhere.append(self.triples["column"] if self.triples else None)
        taken = [
            (nodes.table, [nodes.id_column or "id", *self.node_columns[name].columns])
            for name, nodes in dataset.nodes.items()
        ]
        for edges in dataset.edges.values():
            roles = filter(None, [edges.roles.source, edges.roles.target, edges.roles.weight])
            taken.append((edges.table, [*roles, *self.example_columns.columns]))
        for table, names in taken:
            if unused := table.without(table.find_all([*names, *everywhere])):
                notes.say(f"{table.name}: the model takes no feature from {quoted(unused)}.")

    def state(self, labels: StoredLabelsRecord | None) -> TablesTaskRecord:
        return {
            "seed_types": list(self.subject.seed_types),
            "relation": self.subject.relation,
            "directed": self.directed,
            "node_tables": [
                {"name": name, "id_column": column, "columns": self.node_columns[name].state()}
                for name, column in self.schema.ids.items()
            ],
            "edge_tables": [
                {
                    "relation": relation,
                    "source_column": str(roles.source),
                    "target_column": str(roles.target),
                    "weight_column": roles.weight,
                }
                for relation, roles in self.schema.edges.items()
            ],
            "example_columns": self.example_columns.state(),
            "clock": self.clock.state() if self.clock else None,
            "labels": labels,
            "allows_repeats": self.allows_repeats,
            "triples": self.triples,
        }

    @classmethod
    def load(cls, record: TablesTaskRecord) -> "TableEncoder":
        relation = Relation(*record["relation"]) if record["relation"] else None
        roles = {
            Relation(*each["relation"]): ColumnRoles(
                source=each["source_column"],
                target=each["target_column"],
                weight=each["weight_column"],
            )
            for each in record["edge_tables"]
        }
        node_tables = record["node_tables"]
        return cls(
            subject=Subject(tuple(record["seed_types"]), relation),
            schema=Schema({each["name"]: each["id_column"] for each in node_tables}, roles),
            directed=record["directed"],
            node_columns={
                each["name"]: ColumnEncoders.load(each["columns"]) for each in node_tables
            },
            example_columns=ColumnEncoders.load(record["example_columns"]),
            clock=Clock.load(record["clock"]) if record["clock"] else None,
            allows_repeats=record.get("allows_repeats", False),
            triples=record.get("triples"),
        )


def fit_node_columns(
    dataset: Dataset, training: TrainingRows, notes: Notes
) -> dict[str, ColumnEncoders]:
    columns = {}
    for name, nodes in dataset.nodes.items():
        table = nodes.table
        names = table.without([nodes.id_column or "id", *table.find_all(training.reserved_columns)])
        columns[name] = ColumnEncoders.fit(
            table,
            names,
            training.rows[name],
            notes,
            categorical=training.categorical_columns,
            text=training.text,
        )
    return columns
