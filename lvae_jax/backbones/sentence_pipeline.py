"""What a sentence-transformers folder does after its transformer: pooling, dense layers, norms."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import read_json
from lvae_jax.base.settings import Settings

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
    modules = read_json(path, list)
    try:
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense", "Normalize"}:
            raise InputError(
                f"the modules {', '.join(kinds)} are not supported, only Transformer, Pooling, and "
                "then Dense and Normalize; set encoder.pooling to use the transformer alone"
            )
        return SentencePipeline(
            poolings=_poolings(_settings(folder, modules[1])),
            stages=tuple(
                _dense(module["path"], _settings(folder, module)) if kind == "Dense" else Stage()
                for kind, module in zip(kinds[2:], modules[2:], strict=True)
            ),
        )
    except KeyError as error:
        raise InputError(f"{path}: {error} is missing from a module, or unknown") from error
    except (InputError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: {first_line(error)}") from error


def lowers_case(folder: Path) -> bool:
    path = folder / "sentence_bert_config.json"
    return path.exists() and bool(read_json(path, dict).get("do_lower_case"))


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


def _dense(folder: str, settings: Mapping[str, Any]) -> Stage:
    reads = settings.get("module_input_name", "sentence_embedding")
    if settings.get("use_residual") or reads != "sentence_embedding":
        raise InputError(f"{folder} is not a plain dense layer on the sentence vector")
    return Stage(
        folder=folder,
        outputs=settings["out_features"],
        bias=settings.get("bias", True),
        activation=settings.get("activation_function", "Tanh").rpartition(".")[2].lower(),
    )
