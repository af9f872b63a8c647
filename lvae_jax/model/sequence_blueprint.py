"""All that is needed to build a sequence model but its weights."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from flax import nnx

from lvae_jax.backbones.architecture import Side
from lvae_jax.bottlenecks.codebook import Codebook
from lvae_jax.data.steps import Step
from lvae_jax.data.tokens import TokenRows
from lvae_jax.encoders.per_token import TokenEncoder
from lvae_jax.model.base_blueprint import BaseBlueprint, Unreadable
from lvae_jax.model.config import SequenceConfig
from lvae_jax.model.sequence_network import SequenceNetwork
from lvae_jax.nn.layers import Dense


@dataclasses.dataclass(frozen=True)
class SequenceBlueprint(BaseBlueprint[SequenceNetwork]):
    config: SequenceConfig

    def max_length(self, side: Side) -> int:
        """On the encoder's side, of each of the texts that it reads together."""
        task, tokenizer = self.config.task, self.tokenizers[side]
        positions = self.backbones[side].architecture.positions
        if side == "encoder":
            return min(self.config.max_length, positions // self._parts - tokenizer.markers)
        phrases = tokenizer.pieces([task.target(Step((), "", name)) for name in task.types])
        wanted = self.config.max_length + max(map(len, phrases), default=0)
        return min(wanted, positions - tokenizer.markers - self.config.decoder.first_position)

    @property
    def most_states(self) -> int:
        return self._parts * (self.max_length("encoder") + self.tokenizers["encoder"].markers)

    @property
    def text_sides(self) -> tuple[Side, ...]:
        """A premise is only read. An autoencoder's sentence is also written."""
        return ("encoder",) if self.config.task.source == "premises" else ("encoder", "decoder")

    def unreadable_steps(self, steps: Sequence[Step]) -> dict[int, Unreadable]:
        """By row, the steps with a premise or a conclusion that does not fit whole."""
        targets = self.unreadable([self.config.task.target(step) for step in steps], "decoder")
        found = {row: x._replace(text=steps[row].conclusion) for row, x in targets.items()}
        rows = [row for row, step in enumerate(steps) for _ in step.premises]
        premises = self.unreadable([text for step in steps for text in step.premises])
        return found | {rows[place]: x for place, x in reversed(premises.items())}

    def sources(self, steps: Sequence[Step]) -> TokenRows:
        inputs = [self.config.task.inputs(step) for step in steps]
        flat = [text for texts in inputs for text in texts]
        parts = self.tokenizers["encoder"].encode(flat, self.max_length("encoder"))
        if not steps:
            return parts
        firsts = np.cumsum([0, *map(len, inputs)])[:-1]
        lengths, cut = np.add.reduceat(parts.lengths, firsts), np.add.reduceat(parts.cut, firsts)
        return TokenRows(parts.ids, parts.starts[firsts], lengths, cut > 0)

    def targets(self, steps: Sequence[Step]) -> TokenRows:
        texts = [self.config.task.target(step) for step in steps]
        return self.tokenizers["decoder"].encode(texts, self.max_length("decoder"))

    @property
    def _parts(self) -> int:
        return self.config.task.premises + (self.config.task.type_as == "encoder_prefix")

    def _build(self, rngs: nnx.Rngs) -> SequenceNetwork:
        config, precision, start = self.config, self.precision, self.tokenizers["decoder"].start
        assert start is not None
        reads, writes = (self.backbones[side].architecture for side in config.sides)
        encoder = TokenEncoder(config.encoder.network(reads, precision, rngs))
        decoder = config.decoder.build(writes, start, precision, rngs)
        bridge = None
        if reads.width != writes.width:
            bridge = Dense(reads.width, writes.width, precision=precision, rngs=rngs)
        bottleneck = config.bottleneck.build(reads.width, precision, rngs)
        is_copy = (
            config.task.source == "text" and config.encoder.backbone == config.decoder.backbone
        )
        lockstep = config.bottleneck.lockstep if isinstance(config.bottleneck, Codebook) else 0
        return SequenceNetwork(encoder, bottleneck, bridge, decoder, lockstep * is_copy)
