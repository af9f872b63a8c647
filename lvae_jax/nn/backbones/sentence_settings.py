"""How a sentence-transformers folder wants its text read: letter case, prompt and length."""

from pathlib import Path
from typing import Any

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import read_json

ALONE = "set encoder.pooling to use the transformer alone"

_MODEL_FILE = "config_sentence_transformers.json"
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_TRANSFORMER_FILES = tuple(f"sentence_{family}_config.json" for family in _FAMILIES)
SETTINGS_FILES = (_MODEL_FILE, *_TRANSFORMER_FILES)

# A setting of the transformer that is not listed here must be empty.
_PLAIN = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
_HONOURED = {"max_seq_length", "do_lower_case"}
_WITHOUT_EFFECT = {
    *("query_length", "document_length", "query_expansion"),  # only of their `encode_query`
    *("unpad_inputs", "attn_implementation", "dtype", "torch_dtype", "trust_remote_code"),
}


def lowers_case(folder: Path) -> bool:
    return bool(_optional(_transformer_file(folder)).get("do_lower_case"))


def default_prompt(folder: Path) -> str:
    """The text that goes before every sentence."""
    settings = _optional(path := folder / _MODEL_FILE)
    if (name := settings.get("default_prompt_name")) is None:
        return ""
    prompts = settings.get("prompts")
    prompt = prompts.get(str(name), False) if isinstance(prompts, dict) else False
    if not isinstance(prompt, str | None):
        raise InputError(f"{path}: the default prompt {name!r} is not a text among the prompts")
    return prompt or ""


def similarity_name(folder: Path) -> str:
    return str(_optional(folder / _MODEL_FILE).get("similarity_fn_name") or "cosine")


def max_seq_length(folder: Path) -> int | None:
    """The most ids that it reads, markers included. Later versions keep it with the tokenizer."""
    for path, name in (
        (_transformer_file(folder), "max_seq_length"),
        (folder / "tokenizer_config.json", "model_max_length"),
    ):
        if (length := _optional(path).get(name)) is None:
            continue
        if not isinstance(length, int | float) or not length >= 1:
            raise InputError(f"{path}: {name} must be a number from 1 up, not {length!r}")
        return int(min(length, 2**31))  # transformers writes 1e30 for no limit
    return None


def check_supported(folder: Path) -> None:
    """Refuses each setting that would change the vectors and that we do not follow."""
    settings = _optional(path := _transformer_file(folder))
    for name, value in settings.items():
        given = value.keys() - _WITHOUT_EFFECT if isinstance(value, dict) else value
        if given and name not in _HONOURED | _WITHOUT_EFFECT and value != _PLAIN.get(name):
            raise _unsupported(path, name, value)
    for path, name, plain in (
        (folder / _MODEL_FILE, "model_type", "SentenceTransformer"),
        (folder / _MODEL_FILE, "truncate_dim", None),
        (folder / "tokenizer_config.json", "truncation_side", "right"),
    ):
        if (value := _optional(path).get(name, plain)) != plain:
            raise _unsupported(path, name, value)


def _unsupported(path: Path, name: str, value: object) -> InputError:
    return InputError(f"{path}: {name}={repr(value)[:60]} is not supported; {ALONE}")


def _transformer_file(folder: Path) -> Path:
    paths = [folder / name for name in _TRANSFORMER_FILES]
    return next((path for path in paths if path.exists()), paths[0])


def _optional(path: Path) -> dict[str, Any]:
    return read_json(path, dict) if path.exists() else {}
