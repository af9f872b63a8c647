"""What a sentence-transformers folder does after its transformer: pooling, dense layers, norms."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import read_json
from lvae_jax.base.settings import Settings
from lvae_jax.nn.backbones.sentence_settings import ALONE, check_supported, default_prompt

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
                f"then Dense and Normalize; {ALONE}"
            )
        if modules[0].get("path", "") not in ("", "."):
            raise InputError(f"the transformer must lie beside this file, not in a folder; {ALONE}")
        pooling = _settings(folder, modules[1])
        if prompt and not pooling.get("include_prompt", True):
            raise InputError(f"a pooling that leaves the prompt out is not supported; {ALONE}")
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
