"""From a backbone's name to a folder on this machine."""

import contextlib
from pathlib import Path

from lvae_jax.base import hub
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.nn.backbones.architecture import LSTM
from lvae_jax.nn.backbones.sentence_settings import SETTINGS_FILES

TINY = "tiny"
VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json")

# Data only: no pickled weights and no code is ever downloaded.
_WEIGHT_FILES = ("model*.safetensors",)
_MODULE_FILES = ("modules.json", "[0-9]_*/config.json", "[0-9]_*/model.safetensors")
_ALL_FILES = (
    *_WEIGHT_FILES,
    *VOCABULARY_FILES,
    "config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "sentence_bert_config.json",
    *_MODULE_FILES,
)
_SENTENCE_FILES = (*_MODULE_FILES, *SETTINGS_FILES, "tokenizer_config.json")


def is_built_in(name: str) -> bool:
    return name == TINY or is_lstm(name)


def is_lstm(name: str) -> bool:
    return name == LSTM and not Path(name, "config.json").exists()


def canonical_name(name: str) -> str:
    """A local folder's absolute path. Any other name is left as it is."""
    local = Path(name).expanduser()
    return str(local.resolve()) if name and not is_built_in(name) and local.is_dir() else name


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).exists() for name in VOCABULARY_FILES)


def locate(
    name: str, revision: str | None = None, *, weights_only: bool = False
) -> tuple[Path, str | None]:
    """The folder of a local path or a Hub id, and for the latter its commit.

    `weights_only` is for a stored model, which has its own architecture and tokenizers.
    """
    local = Path(name).expanduser()
    if not name:
        raise InputError("a backbone's name is empty")
    if local.is_dir():
        return local.resolve(), None
    if local.exists():
        raise InputError(f"{name}: a backbone must be a folder, and this is a file")
    if local.is_absolute() or name.startswith(".") or len(local.parts) not in (1, 2):
        raise InputError(f"backbone {name!r}: no such folder")
    files = _WEIGHT_FILES if weights_only else _ALL_FILES
    folder = hub.cached(name, revision, files)  # which is fast, and works offline
    if folder is None or not _is_whole(folder, weights_only):
        folder = hub.download(name, revision, files, what="backbone")
        log.info(f"downloaded {name}")
    return folder, folder.name


def fetch_sentence_files(name: str, commit: str) -> bool:
    """Adds any files of sentence-transformers to a Hub model's folder, which transformers and
    others fill without them. False if that cannot be done, and the folder may still lack some.
    """
    if not _has_sentence_files(name, commit):
        with contextlib.suppress(InputError):  # not every caller needs them
            hub.download(name, commit, _SENTENCE_FILES, what="backbone")
    return _has_sentence_files(name, commit)


def _has_sentence_files(name: str, commit: str) -> bool:
    """Only the cache's list of the repository's files tells an absent file from a missed one."""
    import huggingface_hub

    try:
        huggingface_hub.get_cached_repo_tree(name, revision=commit)
    except huggingface_hub.errors.CachedRepoTreeNotFoundError:
        return False
    return hub.cached(name, commit, _SENTENCE_FILES) is not None


def _is_whole(folder: Path, weights_only: bool) -> bool:
    """Other programs share the cache, and may have fetched only some of the files."""
    described = (folder / "config.json").exists() and has_tokenizer(folder)
    return any(folder.glob(_WEIGHT_FILES[0])) and (weights_only or described)
