"""From a run's text to its inputs: drops unreadable rows, tokenizes, and caches features.

Tokens and a frozen encoder's features stay on disk, so memory does not grow with the corpus.
"""

import contextlib
import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import atomic_file, cache_dir
from lvae_jax.base.notices import ProgressLogger, log
from lvae_jax.data.example import UnreadableText
from lvae_jax.data.held_out import TrainingText
from lvae_jax.data.splits import stable_sample
from lvae_jax.data.streaming import DiskArray, DiskTexts, DiskTokens, row_blocks
from lvae_jax.data.tokens import TokenRows
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn import hosts
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner

T = TypeVar("T")

_CACHE_VERSION = 2


@dataclasses.dataclass(frozen=True)
class RowFilter(Generic[T]):
    """Leaves out of a run the rows that its model cannot read whole, and counts them."""

    unreadable: Callable[[Sequence[T]], Mapping[int, UnreadableText]]
    noun: str
    """What the rows are, in the plural."""
    legacy_split: bool
    """The run began by cutting such rows, and keeps them so that its batches stay the same."""

    def check(self, blocks: Iterable[Sequence[T]]) -> None:
        """Refuses data that leaves nothing to train on. It reads no further than one good row."""
        next(self.training(blocks))

    def training(self, blocks: Iterable[Sequence[T]]) -> Iterator[T]:
        total, counts, first = 0, Counter[bool](), dict[bool, UnreadableText]()
        for block in blocks:
            total, found = total + len(block), self.unreadable(block)
            for _, row in sorted(found.items()):
                counts[row.too_long] += 1
                first.setdefault(row.too_long, row)
            yield from (x for row, x in enumerate(block) if self.legacy_split or row not in found)
        if counts.total() == total and not self.legacy_split:
            raise InputError(
                f"the model can read none of the {total:,} {self.noun} whole; "
                + _describe_unreadable(next(iter(first.values())))
            )
        fate = (
            "read in part, as when this run began" if self.legacy_split else "left out of training"
        )
        for too_long, count in counts.items():
            cause = _describe_unreadable(first[too_long])
            log.warning(f"{count:,} of {total:,} {self.noun} are {fate}; {cause}")

    def validation(self, rows: Sequence[T]) -> list[T]:
        if found := {} if self.legacy_split else self.unreadable(rows):
            log.info(
                f"{len(found):,} of {len(rows):,} held-out {self.noun} are left out of validation, "
                "since the model cannot read them whole"
            )
        return [x for row, x in enumerate(rows) if row not in found]


def filter_text(text: TrainingText, row_filter: RowFilter[str]) -> TrainingText:
    train = DiskTexts(row_filter.training(text.train.blocks()))
    return text._replace(train=train, validation=row_filter.validation(text.validation))


def validation_text(text: TrainingText, most: int) -> list[str]:
    """The held-out sentences or, if there are none, some of the training ones."""
    return text.validation or stable_sample(text.train, most)


def _describe_unreadable(first: UnreadableText) -> str:
    start = first.text[:40] + "..." * (len(first.text) > 40)
    advice = "raise it with --set max_length=N" if first.too_long else "choose a backbone that can"
    if first.cause.startswith("the prompt"):
        advice = "raise it with --set condition.length=N"
    return f"in the first, {start!r}, {first.cause} ({advice})"


def tokenize_to_disk(spec: ModelSpec, texts: DiskTexts) -> dict[Side, DiskTokens]:
    sides = spec.config.sides
    blocks = ({side: spec.tokenize(x, side) for side in sides} for x in texts.blocks())
    return store_tokens(sides, blocks, len(texts))


def store_tokens(
    sides: Sequence[Side], blocks: Iterable[Mapping[Side, TokenRows]], count: int
) -> dict[Side, DiskTokens]:
    tokens, tally = {side: DiskTokens() for side in sides}, ProgressLogger("tokenised", count)
    for rows in blocks:
        for side in sides:
            tokens[side].append(rows[side])
        tally.add(len(rows[sides[0]]))
    return tokens


def pooled_features(runner: AutoencoderRunner, tokens: DiskTokens) -> DiskArray:
    """The untrained encoder's pooled output for each row, which is cached for other runs."""
    shape = len(tokens), runner.spec.module.abstract.encoder.pooled_width
    tally = ProgressLogger("encoded", len(tokens))
    blocks = (runner.pooled(tokens[block], tally) for block in row_blocks(len(tokens)))
    return cached_rows(_feature_cache_key(runner, tokens), np.float32, shape, blocks)


def cached_rows(
    key: str, dtype: DTypeLike, shape: tuple[int, int], blocks: Iterable[np.ndarray]
) -> DiskArray:
    """`blocks` is read only if the cache has no whole array under `key`."""
    path, found = cache_dir("features") / f"{key}.{np.dtype(dtype).name}", None
    with contextlib.suppress(OSError):
        found = DiskArray(dtype, shape[1:], path)
    # The hosts encode together, so all must unless none needs to.
    if all(hosts.exchange(found is not None and len(found) == shape[0], "finding features")):
        assert found is not None
        return found
    with atomic_file(path) as temporary, temporary.open("wb") as file:
        for block in blocks:
            block.astype(dtype, copy=False).tofile(file)
    return DiskArray(dtype, shape[1:], path)


def encoder_identity(spec: ModelSpec) -> list[Any]:
    """Everything that decides an untrained encoder's output, apart from the text."""
    encoder = spec.module.abstract.encoder
    settings = encoder.config.to_json()
    # The same files may lie elsewhere, and the others do not touch an untrained encoder's output.
    for name in ("backbone", "whiten", "noise", "adapter_size"):
        settings.pop(name, None)
    return [
        _CACHE_VERSION,
        spec.backbones["encoder"].sha256,
        encoder.backbone.architecture.to_json(),
        spec.precision,
        settings,
        None if encoder.is_fixed else spec.config.training.seed,
    ]


def _feature_cache_key(runner: AutoencoderRunner, tokens: DiskTokens) -> str:
    digest = hashlib.sha256(json.dumps(encoder_identity(runner.spec)).encode())
    for name in sorted(name for name in runner.weights if name.startswith("encoder/stages/")):
        digest.update(np.asarray(runner.layout.fetch(runner.weights[name])).tobytes())
    for block in row_blocks(len(tokens)):
        rows = tokens[block]
        digest.update(rows.lengths.tobytes() + rows.ids.tobytes())
    return digest.hexdigest()
