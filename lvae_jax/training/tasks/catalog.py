"""Which task trains each kind of config."""

from lvae_jax.base.errors import InputError
from lvae_jax.data.sources import Data
from lvae_jax.models.bottlenecks.semantic import Semantic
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
from lvae_jax.models.syntax.group import SyntaxGroup
from lvae_jax.training.tasks.autoencoder import AutoencoderTask
from lvae_jax.training.tasks.codebook_features import CodebookFeatureTask
from lvae_jax.training.tasks.flow_datasets import flow_task
from lvae_jax.training.tasks.frozen_base import FrozenBase
from lvae_jax.training.tasks.pairs import PairTask
from lvae_jax.training.tasks.sampler import SamplerTask
from lvae_jax.training.tasks.semantic import SemanticTask
from lvae_jax.training.tasks.sequence import SequenceTask
from lvae_jax.training.tasks.syntax_group import SyntaxGroupTask
from lvae_jax.training.tasks.task import TrainingTask


def make_task(
    config: AnyConfig,
    data: Data,
    column: str | None,
    earlier: bool = False,
    base: FrozenBase | None = None,
) -> TrainingTask:
    """Reads and checks `data`. `base` stands in for the model that a stacked config names."""
    if isinstance(config, StackedConfig):
        base = base or FrozenBase.named(config.base, earlier)
        if isinstance(config, FlowConfig):
            return flow_task(config, data, column, base)
        assert isinstance(config, SamplerConfig)
        return SamplerTask(config, data, column, base)
    match config:
        case Config(bottleneck=Semantic()):
            return SemanticTask(config, data, column, earlier)
        case Config(syntax=SyntaxGroup()):
            return SyntaxGroupTask(config, data, column, earlier)
        case Config():
            return AutoencoderTask(config, data, column, earlier)
        case SequenceConfig():
            return SequenceTask(config, data, column, earlier)
        case FeatureConfig():
            return CodebookFeatureTask(config, data, column, earlier)
        case TaskConfig():
            return PairTask(config, data, column, earlier)
    raise InputError(f"expected a config, such as recipes.default(), not {config!r}")
