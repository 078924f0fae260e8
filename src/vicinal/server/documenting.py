"""Describes one model's requests and answers as OpenAPI does."""

from typing import Any

from vicinal.server.bodies import MAX_TEXT_LENGTH
from vicinal.server.service import Service
from vicinal.server.tables import MAX_SMILES_LENGTH
from vicinal.tasks.forms import Column, Form, TableForm

Schema = dict[str, Any]

_ID: Schema = {"type": ["string", "integer"]}
_DESCRIPTIONS = {
    "ids": "Predict only for these.",
    "nodes": "Rows of nodes, which are added to the graph for this request alone.",
    "edges": "Rows of edges, which are added to the graph for this request alone.",
    "pairs": "Pairs of nodes to score. They are not added to the graph.",
    "graphs": "A row for each molecule or graph to predict.",
    "top": "Recommend this many new links for each source.",
    "at": "The present, which is the database's last time by default.",
}
_OF_LABELS = "If it is known, it informs the predictions for other rows."
_OPTIONS: dict[str, Schema] = {
    "top": {"type": "integer", "minimum": 1},
    "at": {"type": ["string", "number"]},
}
_FAULTS: Schema = {
    "type": "object",
    "properties": {
        "detail": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"loc": {"type": "array"}, "msg": {"type": "string"}},
            },
        }
    },
}


def request_body(form: Form) -> Schema:
    properties = {name: _tables(forms) for name, forms in form.tables.items()}
    if "ids" in properties:
        (ids,) = form.tables["ids"].values()
        properties["ids"]["items"] = {"anyOf": [_ID, _row(ids)]} if len(ids) > 1 else _ID
    properties |= {name: _OPTIONS[name] for name in form.options}
    schema = {
        "type": "object",
        "properties": {n: {**s, "description": _DESCRIPTIONS[n]} for n, s in properties.items()},
        "additionalProperties": False,
        "examples": list(form.examples.values()),
    }
    examples = {name: {"value": example} for name, example in form.examples.items()}
    return {
        "required": True,
        "content": {"application/json": {"schema": schema, "examples": examples}},
    }


def responses(service: Service) -> dict[int | str, Schema]:
    limits = service.limits
    columns = {
        name: {"examples": [v]} for row in service.example_answer[:1] for name, v in row.items()
    }
    answer = {
        "type": "object",
        "required": ["predictions"],
        "properties": {
            "predictions": {"type": "array", "items": {"type": "object", "properties": columns}},
            "warnings": {"type": "array", "items": {"type": "string"}},
        },
        "examples": [{"predictions": service.example_answer}],
    }
    too_large = (
        f"The body has more than {limits.max_bytes:,} bytes, or the request or its answer has more "
        f"than {limits.max_rows:,} rows."
    )
    return {
        200: {"description": "The rows that `vicinal predict` would write.", **_json(answer)},
        401: {"description": "The service has a token, and the request does not give it."},
        413: {"description": too_large, **_json(_FAULTS)},
        422: {
            "description": "The request cannot be used. `loc` names the field.",
            **_json(_FAULTS),
        },
        503: {"description": f"The worker has {limits.max_queue:,} requests in hand. Try again."},
    }


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _tables(forms: dict[str, TableForm]) -> Schema:
    lists = {name: {"type": "array", "items": _row(form)} for name, form in forms.items()}
    if len(lists) == 1:
        return next(iter(lists.values()))
    return {"type": "object", "properties": lists, "additionalProperties": False}


def _row(form: TableForm) -> Schema:
    return {
        "type": "object",
        "properties": {name: _cell(column) for name, column in form.items()},
        "required": [name for name, column in form.items() if not column.is_optional],
    }


def _cell(column: Column) -> Schema:
    example = column.example
    if column.role == "id":
        return _ID
    schema: Schema = {"type": ["string", "number", "boolean"], "maxLength": MAX_TEXT_LENGTH}
    if column.role == "smiles":
        schema = {"type": ["string"], "maxLength": MAX_SMILES_LENGTH}
    elif column.is_vector:
        lengths = {"minItems": len(example), "maxItems": len(example)}
        schema = {"type": ["array"], "items": {"type": "number"}, **lengths}
    elif isinstance(example, list):
        schema = {"type": ["array"], "items": {"type": ["string", "number"]}}
    elif column.is_number:
        schema = {"type": ["number", "boolean"] if isinstance(example, int) else ["number"]}
    if column.may_be_blank:
        schema["type"].append("null")
    if column.role == "label":
        schema["description"] = _OF_LABELS
    return schema if example is None else schema | {"examples": [example]}
