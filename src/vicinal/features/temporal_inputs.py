"""A graph with times as a network takes it: each node's own past, as of an example's time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.features import history
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_encoder import GraphEncoder
from vicinal.features.graph_inputs import Topology
from vicinal.features.label_inputs import label_channels, marked_labels
from vicinal.features.matrices import (
    as_floats,
    as_network_input,
    dense,
    on_the_diagonal,
    side_by_side,
)
from vicinal.features.relations import ArcValues, RelationEncoder
from vicinal.graph.graph import ORDINARY, Relation
from vicinal.notes import Notes
from vicinal.ops.features import Features, moved, take_rows
from vicinal.sampling.recent import NO_PARTNER, DatedArcs, Neighbourhoods, Roots
from vicinal.settings import Settings


@dataclass(frozen=True)
class TemporalBatch:
    """The neighbourhoods of some roots. A node has a row for each neighbourhood that it is in."""

    columns: Features  # These have a row for each distinct node.
    column_rows: Tensor
    ids: Tensor
    history: Tensor
    topology: Topology
    root_rows: Tensor

    def to(self, device: torch.device) -> "TemporalBatch":
        graph, weight, attr = self.topology
        if isinstance(graph, list):  # With blocks, the network moves the values that it needs.
            topology = Topology([block.to(device) for block in graph], weight, attr)
        else:
            topology = Topology(
                *(None if each is None else each.to(device) for each in self.topology)
            )
        return TemporalBatch(
            moved(self.columns, device),
            self.column_rows.to(device),
            self.ids.to(device),
            self.history.to(device),
            topology,
            self.root_rows.to(device),
        )


class _ArcTable(NamedTuple):
    """Arcs between global node numbers, in the order of the rows that they came from."""

    ends: Array
    times: Array
    is_undated: Array
    labels: Array
    values: ArcValues


class TemporalInputs:
    """Draws neighbourhoods that obey the time rule, and describes their nodes as of that time.

    All node types share one numbering, and a typed network tells the relations apart by name.
    """

    def __init__(
        self,
        data: EncodedTables,
        encoder: GraphEncoder,
        settings: Settings,
        targets: Targets,
        notes: Notes,
        with_labels: bool,
    ) -> None:
        dataset = data.dataset
        self.data = data
        self._targets = targets
        self._has_edge_labels = with_labels and data.subject.is_pairs
        self._span = history.span_of(data)
        self._fanout = settings.fanout_by_layer if settings.spec.uses_graph else []
        self._is_one_graph = bool(settings.requires_full_graph) or not self._fanout
        self._node_times = np.concatenate([timeline.node_times(dataset, t) for t in dataset.nodes])
        self.x = self._encode_columns(encoder, settings)
        self._ids, self.id_count = self._number_ids(encoder)

        tables: dict[Relation, _ArcTable] = {}
        for each in encoder.relations:
            tables |= self._arc_tables(each, settings, notes)
        self._is_typed = len(tables) > 1 and settings.spec.is_relational and not self._is_one_graph
        self._tables = tables if self._is_typed else {ORDINARY: _merged(list(tables.values()))}
        self._arcs = {
            name: DatedArcs(
                table.ends, table.times, table.is_undated, table.values.weight, dataset.num_nodes
            )
            for name, table in self._tables.items()
        }
        self._weights = {}
        self._attrs = {}
        for name, table in self._tables.items():
            self._weights[name], self._attrs[name] = table.values.tensors("cpu")

        self._streams: list[history.EventStream] = []
        if settings.spec.uses_graph or (data.subject.is_pairs and settings.spec.sees_other_rows):
            self._streams += data.derive("edge streams", lambda: history.edge_streams(data))
        self._node_labels = None
        if self._has_edge_labels:
            self._streams += data.derive("label streams", self._label_streams)
        elif with_labels:
            self._node_labels = label_channels(data, targets)

    @property
    def in_channels(self) -> int:
        return self.x.shape[1]

    @property
    def edge_channels(self) -> Any:
        """The width of the edge features, in the form that a network's `Shape` records it."""
        widths = {name: None if a is None else a.shape[1] for name, a in self._attrs.items()}
        if self._is_typed:
            return [(*name, width) for name, width in widths.items()]
        return widths[ORDINARY]

    @property
    def history_channels(self) -> int:
        first_node = Roots(np.zeros(1, np.int64), np.zeros(1), np.full(1, NO_PARTNER))
        return self.batch(first_node).history.shape[1]

    def roots(self, examples: Examples) -> tuple[Roots, Array]:
        """List the distinct nodes-at-a-time among the examples' ends, and where each end is."""
        assert examples.time is not None
        ends = self.data.global_seeds(examples)
        partners = np.full(ends.shape, NO_PARTNER)
        if self.data.subject.is_pairs:
            is_mirrored = np.zeros(len(examples), bool)
            for arcs in self._arcs.values():
                is_mirrored |= arcs.has_undated(*ends) | arcs.has_undated(*ends[::-1])
            partners[:, is_mirrored] = ends[::-1, is_mirrored]
        times = np.tile(examples.time, len(ends))
        every = Roots(ends.ravel(), times, partners.ravel())
        order = np.lexsort(every)
        is_new = np.any([np.diff(each[order], prepend=np.nan) != 0 for each in every], axis=0)
        index = np.empty(len(order), np.int64)
        index[order] = is_new.cumsum() - 1
        return every.take(order[is_new]), index.reshape(ends.shape)

    def neighbourhoods(self, roots: Roots) -> Neighbourhoods:
        limits = timeline.latest_visible_edge(self.data.subject, roots.times)
        return Neighbourhoods.draw(self._arcs, roots._replace(times=limits), self._fanout)

    def batch(self, roots: Roots) -> TemporalBatch:
        drawn = self.neighbourhoods(roots)
        nodes = drawn.nodes
        times = roots.times[drawn.root_of_node]
        rows = self.column_rows(nodes, times)
        described = np.hstack([self.own_past(nodes, times), self._reaching_arcs(drawn, times)])
        if self._is_one_graph:
            topology, order = self.as_one_graph(drawn)
            root_rows = order.argsort()[: len(roots.nodes)]
        else:
            topology = Topology(
                drawn.blocks(), *map(self._as_argument, (self._weights, self._attrs))
            )
            order = np.arange(len(nodes))
            root_rows = order[: len(roots.nodes)]
        distinct_rows, column_rows = np.unique(rows[order], return_inverse=True)
        return TemporalBatch(
            columns=take_rows(self.x, torch.from_numpy(distinct_rows)),
            column_rows=torch.from_numpy(column_rows),
            ids=torch.from_numpy(self._ids[nodes[order]]),
            history=as_floats(described[order], "cpu"),
            topology=topology,
            root_rows=torch.from_numpy(root_rows),
        )

    def as_one_graph(self, drawn: Neighbourhoods) -> tuple[Topology, Array]:
        """Return a batch with one graph for each root, and the order that it has the nodes in."""
        graph, order, arcs = drawn.as_one_graph()
        values = self._weights[ORDINARY], self._attrs[ORDINARY]
        return Topology(graph, *(None if each is None else each[arcs] for each in values)), order

    def earlier_labels(self, nodes: Array, times: Array) -> Array:
        """Return the `label_channels` of the nodes whose rows are dated before these times."""
        assert self._node_labels is not None
        return self._node_labels[nodes] * (self._node_times[nodes] < times)[:, None]

    def first_hop(self, drawn: Neighbourhoods) -> Iterator[tuple[Array, Array]]:
        """For each relation, yield the nodes next to the roots, and describe the arcs from them."""
        for name, table in self._tables.items():
            reached, arcs = drawn.outward_arcs(name)
            is_first = reached < drawn.reached[1]
            reached = reached[is_first]
            arcs = arcs[is_first]
            ages = drawn.roots.times[drawn.root_of_node[reached]] - table.times[arcs]
            values = [each[arcs] for each in table.values if each is not None]
            recency = history.recency_of(ages, self._span)
            yield reached, np.column_stack([recency, table.labels[arcs], *values])

    def own_past(self, nodes: Array, times: Array) -> Array:
        """Describe each node's age, its earlier edges and their labels, and its own known label."""
        ages = times - self._node_times[nodes]
        parts = [np.where(ages >= 0, history.recency_of(ages, self._span), 0)[:, None]]
        limits = timeline.latest_visible_edge(self.data.subject, times)
        parts += [stream.features(nodes, limits) for stream in self._streams]
        if self._node_labels is not None:
            parts.append(self.earlier_labels(nodes, times))
        return np.hstack(parts, dtype=np.float32)

    def _reaching_arcs(self, drawn: Neighbourhoods, times: Array) -> Array:
        """Describe the latest arc by which each node was reached: its recency, and any label."""
        width = next(iter(self._tables.values())).labels.shape[1]
        described = np.zeros((len(times), 1 + width), np.float32)
        for name, table in self._tables.items():
            reached, arcs = drawn.outward_arcs(name)
            ages = times[reached] - table.times[arcs]
            described[reached] = np.c_[history.recency_of(ages, self._span), table.labels[arcs]]
        return described

    def _as_argument(self, by_relation: dict[Relation, Tensor | None]) -> Any:
        if not self._is_typed:
            return by_relation[ORDINARY]
        return {name: values for name, values in by_relation.items() if values is not None} or None

    def _encode_columns(self, encoder: GraphEncoder, settings: Settings) -> Features:
        """Give each type its own channels, a constant one among them, and a blank last row."""
        by_type = []
        for node in encoder.nodes:
            x = self.data.features_and_blank_row(node.name)
            constant = np.ones((x.shape[0], 1), np.float32)
            by_type.append(side_by_side([*node.own_channels(x, settings), constant]))
        return as_network_input(on_the_diagonal(by_type), "cpu")

    def column_rows(self, nodes: Array, times: Array) -> Array:
        """Find each node's row, as of its time, in features that end each type with a blank row."""
        stops = np.cumsum(list(self.data.dataset.sizes.values()))
        types = np.searchsorted(stops, nodes, "right")
        # Each earlier type has one more row than it has nodes.
        return np.where(self._node_times[nodes] > times, stops[types], nodes) + types

    def _number_ids(self, encoder: GraphEncoder) -> tuple[Array, int]:
        """Number the nodes that have a learnt vector from 1. All the others share 0."""
        dataset = self.data.dataset
        numbers = np.zeros(dataset.num_nodes, np.int64)
        count = 1
        for each in encoder.nodes:
            if each.ids is not None:
                # New nodes are to be expected as time goes on, so they need no note.
                found = each.nodes_of_ids(dataset.nodes[each.name], Notes(quiet=True))
                nodes = dataset.starts[each.name] + found.drop_nulls().to_numpy()
                numbers[nodes] = count + np.flatnonzero(found.is_not_null())
                count += len(each.ids)
        return numbers, count

    def _arc_tables(
        self, encoder: RelationEncoder, settings: Settings, notes: Notes
    ) -> dict[Relation, _ArcTable]:
        """Make an arc for each row, and one back. Repeats are not merged, as their times differ."""
        data = self.data
        relation = encoder.relation
        edges = data.dataset.edges[relation]
        labels = np.empty((len(edges), 0), np.float32)
        if self._has_edge_labels:
            labels = np.zeros((len(edges), self._targets.width + 1), np.float32)
            if relation == data.subject.relation:
                labels = marked_labels(data.labels.truth, self._targets)
        columns = encoder.encode_columns(data, notes)
        values = ArcValues(
            None if edges.weights is None else edges.weights / encoder.weight_scale,
            None if columns is None else dense(columns),
        )
        forward = _ArcTable(
            data.dataset.ends_of(relation),
            timeline.edge_times(data.dataset, relation),
            timeline.is_undated(data.dataset, relation),
            labels,
            values.usable_by(settings),
        )
        backward = forward._replace(ends=forward.ends[::-1])
        if not data.dataset.is_one_way(relation):
            return {_by_name(relation): _interleaved(forward, backward)}
        if encoder.has_reverse:
            return {_by_name(relation): forward, _by_name(encoder.reverse): backward}
        return {_by_name(relation): forward}

    def _label_streams(self) -> list[history.EventStream]:
        data = self.data
        events = data.labels.take(data.labels.is_labelled)
        assert events.time is not None
        assert data.subject.relation is not None
        return history.streams_by_end(
            data.global_seeds(events),
            events.time,
            marked_labels(events.truth, self._targets)[:, :-1],
            data.dataset.is_one_way(data.subject.relation),
            self._span,
        )


def reach_with_time(settings: Settings) -> int:
    """The last nodes reached are described by their own edges, as are those on a pair's paths."""
    return max(settings.layers + 1, 2)


def _by_name(relation: Relation) -> Relation:
    return ORDINARY._replace(name=":".join(relation))


def _interleaved(forward: _ArcTable, backward: _ArcTable) -> _ArcTable:
    """Put each row's two arcs side by side, so that ties keep the order of the rows."""

    def twice(values: Any) -> Any:
        return None if values is None else np.repeat(values, 2, axis=0)

    return _ArcTable(
        np.stack([forward.ends, backward.ends], axis=2).reshape(2, -1),
        twice(forward.times),
        twice(forward.is_undated),
        twice(forward.labels),
        ArcValues(*map(twice, forward.values)),
    )


def _merged(tables: list[_ArcTable]) -> _ArcTable:
    """Join relations into one. Those that lack weights or features get ones."""
    if len(tables) == 1:
        return tables[0]
    ones = [np.ones(len(table.times)) for table in tables]
    weights, attrs = zip(*(table.values for table in tables), strict=True)
    weight = attr = None
    if any(each is not None for each in weights):
        weight = np.concatenate([o if w is None else w for w, o in zip(weights, ones, strict=True)])
    if any(each is not None for each in attrs):
        attr = linalg.block_diag(
            *(o[:, None] if a is None else a for a, o in zip(attrs, ones, strict=True))
        )
    return _ArcTable(
        np.hstack([table.ends for table in tables]),
        np.concatenate([table.times for table in tables]),
        np.concatenate([table.is_undated for table in tables]),
        np.concatenate([table.labels for table in tables]),
        ArcValues(weight, attr),
    )
