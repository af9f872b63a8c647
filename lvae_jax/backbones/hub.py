"""From a backbone's name to a folder on this machine."""

from pathlib import Path

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.notices import log, quieted

# Data only: no pickled weights and no code is ever downloaded.
_MODEL_FILES = ("config.json", "model*.safetensors")
VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json")
_FILES = [
    *_MODEL_FILES,
    *VOCABULARY_FILES,
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
]


TINY = "tiny"


def canonical_name(name: str) -> str:
    """A local folder's absolute path. A Hub id or `tiny` is left as it is."""
    local = Path(name).expanduser()
    return str(local.resolve()) if name not in (TINY, "") and local.is_dir() else name


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).exists() for name in VOCABULARY_FILES)


def locate(name: str, revision: str | None = None) -> tuple[Path, str | None]:
    """The folder of a local path or a Hub id, and for the latter its commit."""
    local = Path(name).expanduser()
    if not name:
        raise InputError("a backbone's name is empty")
    if local.is_dir():
        return local.resolve(), None
    if local.exists():
        raise InputError(f"{name}: a backbone must be a folder, and this is a file")
    if local.is_absolute() or name.startswith(".") or len(local.parts) not in (1, 2):
        raise InputError(f"backbone {name!r}: no such folder")
    folder = _cached(name, revision) or _download(name, revision)
    return folder, folder.name


def _cached(name: str, revision: str | None) -> Path | None:
    """A complete earlier download. Using it keeps start-up fast and works offline."""
    import huggingface_hub

    try:
        folder = huggingface_hub.snapshot_download(
            name, revision=revision, allow_patterns=_FILES, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    # Other programs share this cache, and may have fetched only some of the files.
    has_model = all(any(Path(folder).glob(pattern)) for pattern in _MODEL_FILES)
    return Path(folder) if has_model and has_tokenizer(Path(folder)) else None


def _download(name: str, revision: str | None) -> Path:
    import huggingface_hub
    from huggingface_hub import errors

    try:
        with quieted("huggingface_hub"):
            folder = huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=_FILES
            )
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"backbone {name!r} is neither a folder nor a Hugging Face model that you can read"
        ) from error
    except Exception as error:  # the HTTP client's errors share no base class with the Hub's
        raise InputError(
            f"backbone {name!r} is not a folder and cannot be downloaded from Hugging Face "
            f"({first_line(error)})"
        ) from error
    log.info(f"downloaded {name}")
    return Path(folder)
