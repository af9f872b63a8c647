"""Which runner, and which class of model, serves each kind of config."""

from typing import Any

from lvae_jax.models.bottlenecks.codebook import Codebook
from lvae_jax.models.config import (
    Config,
    FeatureConfig,
    FlowConfig,
    SamplerConfig,
    SequenceConfig,
    StackedConfig,
    TaskConfig,
)
from lvae_jax.models.losses.flow_targets import Definitions
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner
from lvae_jax.runtime.code_model import CodeModel
from lvae_jax.runtime.definition_model import DefinitionModel
from lvae_jax.runtime.feature_model import FeatureModel, FeatureRunner
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.pair_models import pair_model
from lvae_jax.runtime.runner import Runner
from lvae_jax.runtime.sequence_model import SequenceModel
from lvae_jax.runtime.sequence_runner import SequenceRunner
from lvae_jax.runtime.stacked_models import FlowModel, SamplerModel, StackedRunner
from lvae_jax.runtime.trained_model import Origin, TrainedModel

_RUNNERS: dict[type, type[Runner]] = {
    Config: AutoencoderRunner,
    SequenceConfig: SequenceRunner,
    FeatureConfig: FeatureRunner,
    StackedConfig: StackedRunner,
    TaskConfig: Runner,
}


def runner_for(
    spec: ModelSpec, weights: Weights, layout: Layout, batch_size: int | None = None
) -> Any:
    [runner] = (own for kind, own in _RUNNERS.items() if isinstance(spec.config, kind))
    return runner(spec, weights, layout, batch_size)


def model_over(origin: Origin) -> TrainedModel[Any]:
    match config := origin.runner.spec.config:
        case Config():
            return Model(origin)
        case SequenceConfig():
            return (CodeModel if isinstance(config.bottleneck, Codebook) else SequenceModel)(origin)
        case FeatureConfig():
            return FeatureModel(origin)
        case FlowConfig():
            return (DefinitionModel if isinstance(config.target, Definitions) else FlowModel)(
                origin
            )
        case SamplerConfig():
            return SamplerModel(origin)
        case _:
            return pair_model(origin.runner, origin.folder, origin.step)
