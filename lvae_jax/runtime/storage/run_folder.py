"""What run folders and model folders say of their model: `model.json` and its tokenizers."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import read_json, write_text
from lvae_jax.data.seen import read_seen
from lvae_jax.models.config import (
    AnyConfig,
    Config,
    FeatureConfig,
    FlowConfig,
    SamplerConfig,
    SequenceConfig,
    StackedConfig,
    TaskConfig,
)
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.identity import Backbone
from lvae_jax.nn.backbones.locations import canonical_name
from lvae_jax.nn.backbones.tokenizer import Tokenizer
from lvae_jax.runtime.storage.run_log import LOG
from lvae_jax.runtime.storage.version import FORMAT_VERSION, check_version

DESCRIPTION, CARD = "model.json", "README.md"
WEIGHTS, BACKBONES = "weights", "backbones"  # only model folders have these

_KINDS: dict[str, type[AnyConfig]] = {
    "head": TaskConfig,
    "task": SequenceConfig,
    "codebooks": FeatureConfig,
}
"""By the setting that only that kind of model has. Any other is an autoencoder."""


@dataclasses.dataclass(frozen=True)
class Run:
    spec: ModelSpec
    data_sha256: str | None
    """Of the training text; None in a model folder."""
    version: int = FORMAT_VERSION

    @property
    def is_exported(self) -> bool:
        return self.data_sha256 is None

    def write(self, folder: Path) -> None:
        (folder / "tokenizers").mkdir(exist_ok=True)
        for side, tokenizer in self.spec.tokenizers.items():
            write_text(folder / "tokenizers" / f"{side}.json", tokenizer.to_json())
        network, over = self.spec, {}
        if network.base:
            over = {
                network.config.entry: {"config": network.config.to_json(), "tables": network.tables}
            }
            network = network.base
        description = {
            "format_version": FORMAT_VERSION,
            "config": network.config.to_json(),
            "precision": network.precision,
            **over,
            "backbones": {side: x.to_json() for side, x in self.spec.backbones.items()},
            "data_sha256": self.data_sha256,
            "seen": [record.to_json() for record in self.spec.seen],
        }
        write_text(folder / DESCRIPTION, json.dumps(description, indent=2) + "\n")

    def write_first(self, folder: Path, name: Path | str) -> None:
        """As `write`, but never over other tokenizers. A start that was killed leaves ours."""
        for side, tokenizer in self.spec.tokenizers.items():
            file = folder / "tokenizers" / f"{side}.json"
            if file.exists() and file.read_bytes() != tokenizer.to_json().encode():
                raise InputError(
                    f"{name} holds tokenizers/{side}.json but no {DESCRIPTION}; "
                    "choose another folder"
                )
        self.write(folder)

    @classmethod
    def read(cls, folder: Path) -> "Run":
        path = folder / DESCRIPTION
        if not folder.is_dir():
            raise InputError(f"{folder}: {'not a' if folder.exists() else 'no such'} folder")
        if not path.exists():
            raise InputError(f"{folder}: not a model folder; it has no {DESCRIPTION}")
        with _reading(path):
            saved = json.loads(path.read_text(encoding="utf-8-sig"))
            version = saved["format_version"]
        check_version(version, path)
        with _reading(path):
            marked = (own for name, own in _KINDS.items() if name in saved["config"])
            kind = next(marked, Config)
        tokenizers = {}
        for side in kind.sides:
            with _reading(file := folder / "tokenizers" / f"{side}.json"):
                tokenizers[side] = Tokenizer.from_json(file.read_text(encoding="utf-8-sig"))
        with _reading(path):
            backbones = {side: Backbone.from_json(saved["backbones"][side]) for side in kind.sides}
            config = kind.from_json(saved["config"])
            sides = kind.sides if saved["data_sha256"] is None else ()
            places = {side: folder.resolve() / BACKBONES / side for side in sides}
            copies = {backbones[side].sha256: x for side, x in places.items() if x.is_dir()}
            rest = saved["precision"], backbones, tokenizers, copies
            spec = _with_top(ModelSpec(config, *rest), saved)
            spec = dataclasses.replace(spec, seen=read_seen(saved))
            return cls(spec, saved["data_sha256"], version)

    def check_same(self, config: AnyConfig, data_sha256: str | None, folder: Path | str) -> None:
        """Refuses to continue with anything that would change the result."""
        if self.is_exported:
            raise InputError(f"{folder} holds an exported model, not a run; choose another folder")
        if type(config) is not type(self.spec.config):
            raise InputError(f"{folder} holds another kind of model; choose another folder")
        names = {f"{side}.backbone": self.spec.backbones[side].name for side in config.sides}
        asked = {key: canonical_name(config.flat()[key]) for key in names}
        old, new = self.spec.config.flat() | names, config.flat() | asked
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        changed = [key for key in changed if key != "base"]  # it may move; its weights are hashed
        if changed:
            shown = [f"{key} was {old.get(key)}, now {new.get(key)}" for key in changed[:3]]
            more = f"; and {len(changed) - 3} more" if len(changed) > 3 else ""
            raise InputError(
                f"{folder} holds a run with a different config ({'; '.join(shown)}{more}); "
                "choose another folder"
            )
        if data_sha256 != self.data_sha256:
            other = "base model" if isinstance(config, StackedConfig) else "starting model"
            what = f"data or {other}"
            raise InputError(f"{folder} holds a run on different {what}; choose another folder")


def _with_top(base: ModelSpec, saved: Any) -> ModelSpec:
    """The flow or the sampler that is stored over `base`, if there is one."""
    for kind in (FlowConfig, SamplerConfig):
        if own := saved.get(kind.entry):
            tables = {name: (dtype, tuple(shape)) for name, (dtype, shape) in own["tables"].items()}
            return ModelSpec.stacked(kind.from_json(own["config"]), base, tables)
    return base


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: the entry {error} is missing") from error
    except Exception as error:  # the tokenizers library raises bare Exceptions
        raise InputError(f"{path}: {first_line(error)}") from error


def is_model_folder(folder: Path) -> bool:
    """By its description alone, so that one with damaged weights or tokenizers is still known."""
    try:
        saved = read_json(folder / DESCRIPTION, dict)
    except InputError:
        return False
    return {"format_version", "data_sha256"} <= saved.keys() and saved["data_sha256"] is None


def check_usable(folder: Path, *also_written: str) -> None:
    """Refuses a place where a new run would mix with something else."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; a run needs a folder")
    for name in ("checkpoints", LOG, *also_written):
        if (folder / name).exists():
            raise InputError(f"{folder} holds {name} but no {DESCRIPTION}; choose another folder")


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Creates the folder and keeps other runs out. The claim ends with the process."""
    lock = filelock.FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"{folder}: another run is writing to this folder") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot write here ({first_line(error)})") from error
    try:
        yield
    finally:
        lock.release()
