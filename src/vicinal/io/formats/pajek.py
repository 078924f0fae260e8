"""This module reads Pajek's networks and projects.

NetworkX is not used, because it merges vertices that share a name and misreads matrices, lists of
neighbours and relations.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.files import read_text
from vicinal.io.formats.left_out import part
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames, with_distinct_names
from vicinal.limits import check_declared_nodes

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_COUNT = re.compile(r"\+?[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|nan)", re.ASCII | re.IGNORECASE)
_RELATION_IN_HEADING = re.compile(r':\s*([0-9]+)\s*"?([^"]*)')
_RELATION_OF_LINE = re.compile(r"\s*([0-9]+)\s*:")
_TIMES = re.compile(r"\s\[[-0-9*, ]*\]$")
_EDGE_SECTIONS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
_COLUMN_SECTIONS = ("partition", "vector", "permutation")
_NO_VALUE = ("9999998", "999999998")
_DEFAULT_SHAPE = "ellipse"


class _Line(NamedTuple):
    number: int
    text: str

    @property
    def words(self) -> list[str]:
        # igraph escapes a double quote, which Pajek has no way to write.
        return [(quoted or bare).replace("&#34;", '"') for quoted, bare in _WORD.findall(self.text)]


class _Section(NamedTuple):
    """A section is a heading, such as `*Arcs :1 "likes"`, and the lines below it."""

    keyword: str
    heading: _Line  # This holds what follows the keyword.
    lines: list[_Line]

    @property
    def title(self) -> str:
        return self.heading.text.strip('" ')


def read_pajek(path: Path, encoding: str) -> GraphFrames:
    """Read the first network of a Pajek file.

    Ids are the vertex numbers, and names go in the column "label". Partitions, vectors and
    permutations become columns of the nodes.
    """
    network = _Network(path)
    for opening, *sections in _objects(_sections(read_text(path, encoding), network)):
        is_network = opening.keyword in ("network", "dataset", "vertices")
        if is_network and network.size is None:
            for section in [opening, *sections]:
                network.add(section)
        elif opening.keyword in _COLUMN_SECTIONS:
            network.add_column(opening, sections)
        else:
            kind = "network" if is_network else opening.keyword
            network.left_out.append(part(kind, opening.title))
    return network.frames()


def _sections(text: str, network: "_Network") -> list[_Section]:
    sections: list[_Section] = []
    for number, content in enumerate(map(str.strip, text.split("\n")), 1):
        if not content or content.startswith("%"):
            continue
        heading = re.match(r"\*\s*([A-Za-z]*)\s*(.*)", content)
        if heading:
            sections.append(_Section(heading[1].lower(), _Line(number, heading[2]), []))
        elif sections:
            sections[-1].lines.append(_Line(number, content))
        else:
            raise network.invalid(_Line(number, content), "it comes before *Vertices")
    return sections


def _objects(sections: list[_Section]) -> list[list[_Section]]:
    """Group the sections by the network, partition or other object that they make up."""
    objects: list[list[_Section]] = []
    for section in sections:
        keywords = {each.keyword for each in objects[-1][:2]} if objects else set()
        starts = section.keyword in ("network", "cluster", "hierarchy", *_COLUMN_SECTIONS)
        if not objects or starts or (section.keyword == "vertices" and "vertices" in keywords):
            objects.append([])
        objects[-1].append(section)
    return objects


@dataclass
class _Network:
    """This class gathers one network from its sections."""

    path: Path
    size: int | None = None
    first_mode: int = 0  # In a two-mode network, this many vertices are of the first kind.
    vertices: list[tuple[int, dict[str, str]]] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    relations: list[str | None] = field(default_factory=list)  # This has each edge's number.
    relation_names: dict[str | None, str] = field(default_factory=dict)
    columns: list[pl.Series] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def add(self, section: _Section) -> None:
        if section.keyword == "vertices":
            self._add_vertices(section)
        elif section.keyword in _EDGE_SECTIONS:
            self._add_edges(section)
        elif section.lines or section.keyword not in ("network", "dataset"):
            self.left_out.append(part("section", f"*{section.keyword}"))

    def add_column(self, opening: _Section, sections: list[_Section]) -> None:
        name = re.sub(r"(?i)\.(clu|vec|per)$", "", opening.title) or opening.keyword
        cells = []
        for section in [opening, *sections]:
            if section is opening or section.keyword == "vertices":
                cells += [word for line in section.lines for word in line.words]
            else:
                self.left_out.append(part("section", f"*{section.keyword}"))
        values = [None if cell in _NO_VALUE else cell for cell in cells]
        self.columns.append(pl.Series(name, values, pl.String))

    def frames(self) -> GraphFrames:
        if self.size is None:
            raise InputError(f"{self.path} is not valid Pajek: it has no network with *Vertices.")
        if all(each.get("shape") in (None, _DEFAULT_SHAPE) for _, each in self.vertices):
            for _, attributes in self.vertices:
                attributes.pop("shape", None)
        frames = graph_frames(self.vertices, self._related_edges(), self.path, is_text=True)

        # A vertex exists even if the file has no line for it.
        ids = np.arange(1, self.size + 1)
        listed = frames.nodes.with_columns(pl.col("id").cast(pl.Int64))
        if listed["id"].is_duplicated().any():
            listed = listed.unique(maintain_order=True)
        if listed["id"].is_duplicated().any():
            raise InputError(f"{self.path} lists a vertex twice, with other values.")
        nodes = pl.DataFrame({"id": ids}).join(listed, "id", "left", maintain_order="left")
        columns = nodes.get_columns()
        if self.first_mode:
            columns.append(pl.Series("mode", np.where(ids <= self.first_mode, 1, 2)))
        for column in self.columns:
            if len(column) == self.size:
                columns.append(column)
            else:
                self.left_out.append(f"{column.name!r}, which has no value for each vertex")
        return frames._replace(nodes=with_distinct_names(columns), left_out=self.left_out)

    def invalid(self, line: _Line, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line.number}, is not valid Pajek: {problem}.")

    def _add_vertices(self, section: _Section) -> None:
        counts = [int(word) for word in takewhile(_COUNT.fullmatch, section.heading.words[:2])]
        if not counts or counts[-1] > counts[0]:
            raise self.invalid(section.heading, "*Vertices needs their number")
        check_declared_nodes(counts[0], str(self.path))
        self.size = counts[0]
        self.first_mode = counts[-1] if counts[-1] < counts[0] else 0
        for line in map(self._without_times, section.lines):
            number, *words = line.words
            self.vertices.append((self._vertex(number, line), self._vertex_attributes(words)))

    def _vertex_attributes(self, words: list[str]) -> dict[str, str]:
        """Read a label, coordinates, a shape and pairs of a key and a value, all optional."""
        attributes = {"label": words[0]} if words else {}
        coordinates = list(takewhile(_NUMBER.fullmatch, words[1:4]))
        rest = words[1 + len(coordinates) :]
        if not coordinates and all(map(_NUMBER.fullmatch, rest[1:3])) and len(rest) > 2:
            coordinates = rest[1:3]  # Here the shape comes first.
            del rest[1:3]
        attributes.update(zip("xyz", coordinates, strict=False))
        if len(rest) % 2 and not _NUMBER.fullmatch(rest[0]):
            attributes["shape"] = rest.pop(0)
        return self._with_pairs(attributes, rest, "vertices")

    def _with_pairs(self, attributes: dict[str, str], words: list[str], of: str) -> dict[str, str]:
        keys = words[::2]
        if len(words) % 2 or any(map(_NUMBER.fullmatch, keys)):
            self.left_out.append(f"values with no name, on the lines of {of}")
            return attributes
        for key, value in zip(keys, words[1::2], strict=True):
            attributes[f"{key}_attribute" if key in attributes else key] = value
        return attributes

    def _add_edges(self, section: _Section) -> None:
        stated = _RELATION_IN_HEADING.match(section.heading.text)
        relation = stated[1] if stated else None
        if stated and stated[2].strip():
            self.relation_names[relation] = stated[2].strip()
        if section.keyword == "matrix":
            self._extend(list(self._matrix_edges(section)), relation)
            return
        for line in map(self._without_times, section.lines):
            prefix = _RELATION_OF_LINE.match(line.text)
            if prefix:
                line = line._replace(text=line.text[prefix.end() :])
            self._extend(
                self._listed_edges(line, section.keyword), prefix[1] if prefix else relation
            )

    def _extend(self, edges: list[Edge], relation: str | None) -> None:
        self.edges += edges
        self.relations += [relation] * len(edges)

    def _listed_edges(self, line: _Line, keyword: str) -> list[Edge]:
        """Return the edges on a line that holds either one edge or a vertex and its neighbours."""
        words = line.words
        directed = keyword.startswith("arcs")
        is_list = keyword.endswith("list")
        if len(words) < (1 if is_list else 2):
            raise self.invalid(line, "an edge needs two vertices")
        source = self._vertex(words[0], line)
        if is_list:
            return [Edge(source, self._vertex(word, line), {}, directed) for word in words[1:]]
        rest = words[2:]
        weight = {"weight": rest.pop(0)} if rest and _NUMBER.fullmatch(rest[0]) else {}
        attributes = self._with_pairs(weight, rest, "edges")
        return [Edge(source, self._vertex(words[1], line), attributes, directed)]

    def _matrix_edges(self, section: _Section) -> Iterator[Edge]:
        """Yield the entries that are not 0. A row may wrap, so only their count places them."""
        entries = [(word, line) for line in section.lines for word in line.words]
        size = self.size or 0
        # The rows of a two-mode matrix are the first kind of vertex, and its columns the second.
        skipped = self.first_mode if len(entries) != size * size else 0
        rows = skipped or size
        width = size - skipped
        if entries and len(entries) != rows * width:
            problem = f"the matrix has {len(entries):,} entries, not {rows:,} × {width:,}"
            raise self.invalid(section.heading, problem)
        for position, (weight, line) in enumerate(entries):
            if not _NUMBER.fullmatch(weight):
                raise self.invalid(line, f"{weight[:40]!r} is not a number")
            if float(weight) != 0:
                row, column = divmod(position, width)
                yield Edge(row + 1, skipped + column + 1, {"weight": weight}, directed=not skipped)

    def _related_edges(self) -> Iterator[Edge]:
        """Yield the edges, with the name or else the number of any relation."""
        for edge, number in zip(self.edges, self.relations, strict=True):
            if number is not None:
                attributes = dict(edge.attributes)
                if "relation" in attributes:
                    attributes["relation_attribute"] = attributes["relation"]
                attributes["relation"] = self.relation_names.get(number, number)
                edge = edge._replace(attributes=attributes)
            yield edge

    def _without_times(self, line: _Line) -> _Line:
        text, found = _TIMES.subn("", line.text)
        if found:
            self.left_out.append("the times in square brackets")
        return line._replace(text=text)

    def _vertex(self, word: str, line: _Line) -> int:
        size = self.size or 0
        if not _COUNT.fullmatch(word) or not 1 <= int(word) <= size:
            raise self.invalid(line, f"there is no vertex {repr(word[:40])[1:-1]} among {size}")
        return int(word)
