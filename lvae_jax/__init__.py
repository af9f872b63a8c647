"""Pretrained language models as sentence autoencoders that can be inspected and steered.

The names in `__all__` are the public API. Each is imported on first use, which keeps
`lvae --help` fast.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lvae_jax import control, metrics, parts, probes, recipes, semantics
    from lvae_jax.annotators.annotate import annotate
    from lvae_jax.base.errors import InputError, TrainingError
    from lvae_jax.data.data_file import DataFile
    from lvae_jax.evaluation.evaluate import evaluate
    from lvae_jax.importing.langvae import import_langvae
    from lvae_jax.model.code_model import CodeModel
    from lvae_jax.model.codec import Codec
    from lvae_jax.model.config import (
        Config,
        FeatureConfig,
        FlowConfig,
        SamplerConfig,
        SequenceConfig,
        TaskConfig,
    )
    from lvae_jax.model.definition_model import DefinitionModel
    from lvae_jax.model.feature_model import FeatureModel
    from lvae_jax.model.model import Model
    from lvae_jax.model.pair_models import CrossEncoder, SentenceEncoder
    from lvae_jax.model.sequence_model import SequenceModel
    from lvae_jax.parallel.connection import connect
    from lvae_jax.report.probe import probe
    from lvae_jax.storage.export import export, push_to_hub
    from lvae_jax.storage.load import load
    from lvae_jax.training.train import train

__version__ = "0.1.0"

__all__ = [
    "CodeModel",
    "Codec",
    "Config",
    "CrossEncoder",
    "DataFile",
    "DefinitionModel",
    "FeatureConfig",
    "FeatureModel",
    "FlowConfig",
    "InputError",
    "Model",
    "SamplerConfig",
    "SentenceEncoder",
    "SequenceConfig",
    "SequenceModel",
    "TaskConfig",
    "TrainingError",
    "annotate",
    "connect",
    "control",
    "evaluate",
    "export",
    "import_langvae",
    "load",
    "metrics",
    "parts",
    "probe",
    "probes",
    "push_to_hub",
    "recipes",
    "semantics",
    "train",
]

_HOMES = {
    "CodeModel": "model.code_model",
    "Codec": "model.codec",
    "Config": "model.config",
    "CrossEncoder": "model.pair_models",
    "DataFile": "data.data_file",
    "DefinitionModel": "model.definition_model",
    "FeatureConfig": "model.config",
    "FeatureModel": "model.feature_model",
    "FlowConfig": "model.config",
    "InputError": "base.errors",
    "Model": "model.model",
    "SamplerConfig": "model.config",
    "SentenceEncoder": "model.pair_models",
    "SequenceConfig": "model.config",
    "SequenceModel": "model.sequence_model",
    "TaskConfig": "model.config",
    "TrainingError": "base.errors",
    "annotate": "annotators.annotate",
    "connect": "parallel.connection",
    "evaluate": "evaluation.evaluate",
    "export": "storage.export",
    "import_langvae": "importing.langvae",
    "load": "storage.load",
    "probe": "report.probe",
    "push_to_hub": "storage.export",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
