"""Finds and loads a sentence-transformers model, without running any code that comes with it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from vicinal.errors import InputError
from vicinal.notes import Notes

# A repository may hold its weights in several other formats too, which are large.
_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
_OTHER_FORMATS = ["onnx/*", "openvino/*", "coreml/*"]
_OWN_MODULES = "sentence_transformers."
_OWNER = "sentence-transformers"


class Found(NamedTuple):
    name: str  # This is the model's full name on the hub, or its folder's absolute path.
    revision: str | None  # A folder has none.
    folder: Path


def find(name: str, revision: str | None, notes: Notes) -> Found:
    """Take a folder, or else Hugging Face's cache, or else say so and download."""
    _require_extra()
    folder = Path(name).expanduser()
    if revision is None and folder.is_dir():
        return Found(str(folder.resolve()), None, folder)
    if folder.is_absolute() or name.startswith(".") or len(folder.parts) > 2:
        raise InputError(f"The text model's folder {name} is not there. Give --text-model.")
    from huggingface_hub import snapshot_download

    repository = name if "/" in name else f"{_OWNER}/{name}"
    wanted: Any = {
        "revision": revision,
        "allow_patterns": _FILES,
        "ignore_patterns": _OTHER_FORMATS,
    }
    try:
        folder = Path(snapshot_download(repository, local_files_only=True, **wanted))
    except (OSError, ValueError):
        folder = None  # type: ignore[assignment]
    if folder is None or not any(folder.glob("*.safetensors")):
        notes.warn(f"Downloading the text model {repository} from Hugging Face.")
        try:
            folder = Path(snapshot_download(repository, **wanted))
        except Exception as error:  # The client has many kinds, with no base of their own.
            raise InputError(
                f"The text model {name!r} is not a folder, and could not be downloaded "
                f"({_first_line(error)}). Give --text-model a folder that holds it."
            ) from error
    return Found(repository, folder.name, folder)


def load(found: Found, device: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        _refuse_foreign_modules(found)
        model = SentenceTransformer(
            str(found.folder),
            device=device,
            trust_remote_code=False,
            local_files_only=True,
            model_kwargs={"use_safetensors": True},
        )
    except InputError:
        raise
    except Exception as error:  # Each of its files fails in a way of its own.
        raise InputError(
            f"{found.name} is not a text model that can be loaded ({_first_line(error)})."
        ) from error
    finally:
        if had_bars:
            logging.enable_progress_bar()
    return model.float().eval()


def _require_extra() -> None:
    from importlib.util import find_spec

    if find_spec("sentence_transformers") is None:
        raise InputError("A text model needs an extra: pip install 'vicinal[text]'.")


def _refuse_foreign_modules(found: Found) -> None:
    """sentence-transformers would import whatever a folder's own files name."""
    listings = [path for path in found.folder.rglob("*.json") if path.name == "modules.json"]
    kinds = [each["type"] for path in listings for each in json.loads(path.read_text())]
    has_code = any(found.folder.rglob("*.py"))
    if has_code or not all(kind.startswith(_OWN_MODULES) for kind in kinds):
        raise InputError(f"{found.name} comes with code of its own, which Vicinal does not run.")


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
