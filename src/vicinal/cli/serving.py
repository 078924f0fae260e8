"""The command that serves a model over HTTP."""

from importlib.util import find_spec
from typing import Annotated, Any

from vicinal.cli.flags import with_flags
from vicinal.cli.parameters import At, Database, Device, Edges, Nodes, SavedModel, TextModel, valued
from vicinal.errors import InputError
from vicinal.options import ColumnRoles, Heading
from vicinal.server.options import Limits, ServiceOptions


def _at_least_1(placeholder: str, text: str) -> Any:
    return valued(placeholder, text, Heading.LIMITS, min=1)


@with_flags(ColumnRoles)
def serve(
    model: SavedModel,
    edges: Edges = None,
    nodes: Nodes = None,
    database: Database = None,
    at: At = None,
    host: Annotated[
        str, valued("ADDRESS", "The address to listen on. Only this machine can reach the default.")
    ] = "127.0.0.1",
    port: Annotated[int, valued("N", "The port, or 0 for any free one.", min=0, max=65535)] = 8000,
    workers: Annotated[
        int, _at_least_1("N", "The number of processes. Each holds its own copy of the tables.")
    ] = 1,
    max_rows: Annotated[
        int, _at_least_1("N", "The most rows that a request or its answer may have.")
    ] = Limits.max_rows,
    max_bytes: Annotated[
        int, _at_least_1("N", "The most bytes that a request's body may have.")
    ] = Limits.max_bytes,
    max_queue: Annotated[
        int, _at_least_1("N", "The most requests that a worker has in hand. Others get a 503.")
    ] = Limits.max_queue,
    text_model: TextModel = None,
    device: Device = "cpu",
    **columns: Any,
) -> None:
    """Answer requests for predictions over HTTP.

    MODEL is the model.vicinal file that `fit` wrote. The tables or the database are read once, and
    POST /predict takes ids, pairs or new rows as JSON. The page /docs shows this model's columns.
    If VICINAL_TOKEN is set, requests must give it as a bearer token.
    """
    if not all(map(find_spec, ["fastapi", "uvicorn", "prometheus_client"])):
        raise InputError("Serving needs more packages. Run: pip install 'vicinal[serve]'")
    from vicinal.server.running import serve as run

    options = ServiceOptions(
        model=str(model),
        nodes=nodes,
        edges=edges,
        database=database,
        holding={"at": at, "text_model": text_model, "device": device, "columns": columns},
        limits=Limits(max_bytes=max_bytes, max_rows=max_rows, max_queue=max_queue),
        workers=workers,
    )
    run(options, host, port)
