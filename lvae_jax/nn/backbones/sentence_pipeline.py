"""What a sentence-transformers folder does around its transformer.

Before it come letter case, a prompt and a length limit; after it, pooling, dense layers and norms.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import read_json
from lvae_jax.base.settings import Settings

_POOLING_HINT = "set encoder.pooling to use the transformer alone"

_MODEL_FILE = "config_sentence_transformers.json"
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_TRANSFORMER_FILES = tuple(f"sentence_{family}_config.json" for family in _FAMILIES)
SETTINGS_FILES = (_MODEL_FILE, *_TRANSFORMER_FILES)

# A setting of the transformer that is not listed here must be empty.
_DEFAULTS = {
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
    return bool(_read_if_present(_transformer_file(folder)).get("do_lower_case"))


def default_prompt(folder: Path) -> str:
    """The text that goes before every sentence."""
    settings = _read_if_present(path := folder / _MODEL_FILE)
    if (name := settings.get("default_prompt_name")) is None:
        return ""
    prompts = settings.get("prompts")
    prompt = prompts.get(str(name), False) if isinstance(prompts, dict) else False
    if not isinstance(prompt, str | None):
        raise InputError(f"{path}: the default prompt {name!r} is not a text among the prompts")
    return prompt or ""


def similarity_name(folder: Path) -> str:
    return str(_read_if_present(folder / _MODEL_FILE).get("similarity_fn_name") or "cosine")


def max_seq_length(folder: Path) -> int | None:
    """The most ids that it reads, markers included. Later versions keep it with the tokenizer."""
    for path, name in (
        (_transformer_file(folder), "max_seq_length"),
        (folder / "tokenizer_config.json", "model_max_length"),
    ):
        if (length := _read_if_present(path).get(name)) is None:
            continue
        if not isinstance(length, int | float) or not length >= 1:
            raise InputError(f"{path}: {name} must be a number from 1 up, not {length!r}")
        return int(min(length, 2**31))  # transformers writes 1e30 for no limit
    return None


def check_supported(folder: Path) -> None:
    """Refuses each setting that would change the vectors and that we do not follow."""
    settings = _read_if_present(path := _transformer_file(folder))
    for name, value in settings.items():
        given = value.keys() - _WITHOUT_EFFECT if isinstance(value, dict) else value
        if given and name not in _HONOURED | _WITHOUT_EFFECT and value != _DEFAULTS.get(name):
            raise _unsupported(path, name, value)
    for path, name, plain in (
        (folder / _MODEL_FILE, "model_type", "SentenceTransformer"),
        (folder / _MODEL_FILE, "truncate_dim", None),
        (folder / "tokenizer_config.json", "truncation_side", "right"),
    ):
        if (value := _read_if_present(path).get(name, plain)) != plain:
            raise _unsupported(path, name, value)


def _unsupported(path: Path, name: str, value: object) -> InputError:
    return InputError(f"{path}: {name}={repr(value)[:60]} is not supported; {_POOLING_HINT}")


def _transformer_file(folder: Path) -> Path:
    paths = [folder / name for name in _TRANSFORMER_FILES]
    return next((path for path in paths if path.exists()), paths[0])


def _read_if_present(path: Path) -> dict[str, Any]:
    return read_json(path, dict) if path.exists() else {}


Pooling = Literal["mean", "sqrt_mean", "weighted_mean", "max", "cls", "last"]

# Ours, their name, and their older flag; in the order in which older versions join the results.
_POOLINGS: tuple[tuple[Pooling, str, str], ...] = (
    ("cls", "cls", "cls_token"),
    ("max", "max", "max_tokens"),
    ("mean", "mean", "mean_tokens"),
    ("sqrt_mean", "mean_sqrt_len_tokens", "mean_sqrt_len_tokens"),
    ("weighted_mean", "weightedmean", "weightedmean_tokens"),
    ("last", "lasttoken", "lasttoken"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stage(Settings):
    """A dense layer whose weights lie in `folder` or, without a folder, a scaling to length 1."""

    folder: str | None = None
    outputs: int = 0
    bias: bool = True
    activation: Literal["identity", "tanh", "relu", "gelu"] = "identity"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SentencePipeline(Settings):
    poolings: tuple[Pooling, ...] = ("mean",)
    stages: tuple[Stage, ...] = ()

    def __str__(self) -> str:
        stages = ("dense" if stage.folder else "normalise" for stage in self.stages)
        return ", ".join(["+".join(self.poolings), *stages])


def has_sentence_pipeline(folder: Path) -> bool:
    return (folder / "modules.json").exists()


def read_sentence_pipeline(folder: Path) -> SentencePipeline:
    """Class names are only compared with those we know; nothing that they name is imported."""
    path = folder / "modules.json"
    modules, prompt = read_json(path, list), default_prompt(folder)
    check_supported(folder)
    try:
        kinds = [_kind(module["type"]) for module in modules]
        if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense", "Normalize"}:
            raise InputError(
                f"the modules {', '.join(kinds)} are not supported, only Transformer, Pooling, and "
                f"then Dense and Normalize; {_POOLING_HINT}"
            )
        if modules[0].get("path", "") not in ("", "."):
            raise InputError(
                f"the transformer must lie beside this file, not in a folder; {_POOLING_HINT}"
            )
        pooling = _settings(folder, modules[1])
        if prompt and not pooling.get("include_prompt", True):
            raise InputError(
                f"a pooling that leaves the prompt out is not supported; {_POOLING_HINT}"
            )
        return SentencePipeline(
            poolings=_poolings(pooling),
            stages=tuple(
                _dense(folder, module) if kind == "Dense" else _normalize(folder, module)
                for kind, module in zip(kinds[2:], modules[2:], strict=True)
            ),
        )
    except KeyError as error:
        raise InputError(f"{path}: {error} is missing from a module, or unknown") from error
    except (InputError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: {first_line(error)}") from error


def _kind(name: str) -> str:
    """A class of the folder's own code keeps its whole name, since it may do anything."""
    return name.rpartition(".")[2] if name.startswith("sentence_transformers.") else name


def _settings(folder: Path, module: Mapping[str, Any]) -> dict[str, Any]:
    if Path(module["path"]).name != module["path"] or module["path"] in ("", ".."):
        raise InputError(f"the path {module['path']!r} is not a folder beside this file")
    return read_json(folder / module["path"] / "config.json", dict)


def _poolings(settings: Mapping[str, Any]) -> tuple[Pooling, ...]:
    if named := settings.get("pooling_mode"):
        ours = {theirs: name for name, theirs, _ in _POOLINGS}
        return tuple(ours[name] for name in ([named] if isinstance(named, str) else named))
    flagged = tuple(name for name, _, flag in _POOLINGS if settings.get(f"pooling_mode_{flag}"))
    return flagged or ("mean",)


def _is_on_sentence_vector(settings: Mapping[str, Any]) -> bool:
    names = settings.get("module_input_name"), settings.get("module_output_name")
    return all(name in (None, "sentence_embedding") for name in names)


def _normalize(folder: Path, module: Mapping[str, Any]) -> Stage:
    has_settings = module.get("path") and (folder / module["path"] / "config.json").exists()
    if has_settings and not _is_on_sentence_vector(_settings(folder, module)):
        raise InputError(f"{module['path']} does not normalise the sentence vector")
    return Stage()


def _dense(folder: Path, module: Mapping[str, Any]) -> Stage:
    settings = _settings(folder, module)
    if settings.get("use_residual") or not _is_on_sentence_vector(settings):
        raise InputError(f"{module['path']} is not a plain dense layer on the sentence vector")
    return Stage(
        folder=module["path"],
        outputs=settings["out_features"],
        bias=settings.get("bias", True),
        activation=settings.get("activation_function", "Tanh").rpartition(".")[2].lower(),
    )
