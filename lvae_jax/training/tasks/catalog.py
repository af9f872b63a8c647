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
from lvae_jax.models.syntax import SyntaxGroup
from lvae_jax.training.tasks.autoencoder import AutoencoderTask
from lvae_jax.training.tasks.flow import flow_task
from lvae_jax.training.tasks.pairs import PairTask
from lvae_jax.training.tasks.semantic import SemanticTask
from lvae_jax.training.tasks.sequence import CodebookFeatureTask, SequenceTask
from lvae_jax.training.tasks.stacked import FrozenBase, SamplerTask
from lvae_jax.training.tasks.syntax_group import SyntaxGroupTask
from lvae_jax.training.tasks.task import TrainingTask


def make_task(
    config: AnyConfig,
    data: Data,
    column: str | None,
    legacy_split: bool = False,
    base: FrozenBase | None = None,
) -> TrainingTask:
    """Reads and checks `data`. `base` stands in for the model that a stacked config names."""
    if isinstance(config, StackedConfig):
        base = base or FrozenBase.named(config.base, legacy_split)
        if isinstance(config, FlowConfig):
            return flow_task(config, data, column, base)
        assert isinstance(config, SamplerConfig)
        return SamplerTask(config, data, column, base)
    match config:
        case Config(bottleneck=Semantic()):
            return SemanticTask(config, data, column, legacy_split)
        case Config(syntax=SyntaxGroup()):
            return SyntaxGroupTask(config, data, column, legacy_split)
        case Config():
            return AutoencoderTask(config, data, column, legacy_split)
        case SequenceConfig():
            return SequenceTask(config, data, column, legacy_split)
        case FeatureConfig():
            return CodebookFeatureTask(config, data, column, legacy_split)
        case TaskConfig():
            return PairTask(config, data, column, legacy_split)
    raise InputError(f"expected a config, such as recipes.default(), not {config!r}")
