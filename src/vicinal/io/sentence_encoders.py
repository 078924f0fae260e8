"""Finds and loads a sentence-transformers model, without running any code that comes with it."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from vicinal.errors import InputError
from vicinal.notes import log

# A repository may hold its weights in several other formats too, which are large.
_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
_OTHER_FORMATS = ["onnx/*", "openvino/*", "coreml/*"]
_OWNER = "sentence-transformers"


class Found(NamedTuple):
    name: str  # This is the model's full name on the hub, or its folder's absolute path.
    revision: str | None  # A folder has none.
    folder: Path


def find(name: str, revision: str | None = None) -> Found:
    """Take a folder, or else Hugging Face's cache, or else say so and download."""
    if find_spec("sentence_transformers") is None:
        raise InputError("A text model needs an extra: pip install 'vicinal[text]'.")
    path = Path(name).expanduser()
    if revision is None and path.is_dir():
        return Found(str(path.resolve()), None, path)
    if path.is_absolute() or name.startswith(".") or len(path.parts) > 2:
        raise InputError(
            f"The text model's folder {name} is not there. Say where it is with --text-model."
        )
    repository = name if "/" in name else f"{_OWNER}/{name}"
    with suppress(OSError, ValueError):
        folder = _snapshot(repository, revision, local_files_only=True)
        if any(folder.glob("*.safetensors")):
            return Found(repository, folder.name, folder)

    log.warning(f"Downloading the text model {repository} from Hugging Face.")
    try:
        folder = _snapshot(repository, revision, local_files_only=False)
    except Exception as error:  # The client has many kinds, with no base of their own.
        raise InputError(
            f"The text model {name!r} is not a folder, and could not be downloaded "
            f"({_first_line(error)}). Give --text-model a folder that holds it."
        ) from error
    return Found(repository, folder.name, folder)


def _snapshot(repository: str, revision: str | None, local_files_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        repository,
        revision=revision,
        allow_patterns=_FILES,
        ignore_patterns=_OTHER_FORMATS,
        local_files_only=local_files_only,
    )
    return Path(folder)


def load(found: Found, device: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        model = SentenceTransformer(
            str(found.folder),
            device=device,
            trust_remote_code=False,
            local_files_only=True,
            model_kwargs={"use_safetensors": True},
        )
    except Exception as error:  # Each of its files fails in a way of its own.
        reason = _first_line(error)
        if "trust_remote_code" in str(error):
            reason = "it needs code of its own, which Vicinal does not run"
        raise InputError(f"{found.name} cannot be loaded as a text model: {reason}.") from error
    finally:
        if had_bars:
            logging.enable_progress_bar()
    return model.float().eval()


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
