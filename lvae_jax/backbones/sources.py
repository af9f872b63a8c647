"""Where a backbone's architecture, tokenizer and first weights come from."""

import functools
import hashlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Protocol

import jax
import numpy as np
import tokenizers

from lvae_jax.backbones import hub
from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.families import import_transformers, read_architecture
from lvae_jax.backbones.tensor_files import read_weights, weight_files
from lvae_jax.backbones.tokenizer import Tokenizer
from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import sha256_of_files
from lvae_jax.base.notices import quieted

Side = Literal["encoder", "decoder"]
Shapes = Mapping[str, jax.ShapeDtypeStruct]


class Source(Protocol):
    name: str
    """A Hub id, an absolute path or `tiny`."""
    revision: str | None

    def architecture(self) -> Architecture: ...

    def tokenizer(self, texts: Sequence[str]) -> Tokenizer:
        """The backbone's own tokenizer or, if it has none, one learned from `texts`."""

    def content_hash(self) -> str: ...

    def weights(
        self, architecture: Architecture, wanted: Shapes
    ) -> Iterator[tuple[str, np.ndarray]]: ...


def open_source(name: str, side: Side, revision: str | None = None) -> Source:
    return Tiny(side) if name == hub.TINY else Pretrained(name, side, revision)


class Pretrained:
    """A folder in the Hugging Face layout, local or from the Hub."""

    def __init__(self, name: str, side: Side, revision: str | None) -> None:
        self.side = side
        self.folder, self.revision = hub.locate(name, revision)
        self.name = hub.canonical_name(name)

    def architecture(self) -> Architecture:
        architecture = read_architecture(self.folder)
        if architecture.causal != (self.side == "decoder"):
            wanted = "GPT-2" if self.side == "decoder" else "BERT"
            raise InputError(
                f"{self.name} is a {architecture.family} model; the {self.side} must be a {wanted}"
            )
        return architecture

    def tokenizer(self, texts: Sequence[str]) -> Tokenizer:
        if not hub.has_tokenizer(self.folder):  # transformers would make up an empty vocabulary
            raise InputError(f"{self.folder}: has none of {', '.join(hub.VOCABULARY_FILES)}")
        auto = import_transformers().AutoTokenizer
        try:
            with quieted("transformers"):
                loaded = auto.from_pretrained(
                    self.folder, trust_remote_code=False, local_files_only=True
                )
            backend = tokenizers.Tokenizer.from_str(loaded.backend_tokenizer.to_str())
        except Exception as error:  # the tokenizers library raises bare Exceptions
            raise InputError(
                f"{self.folder}: cannot read the tokenizer ({first_line(error)})"
            ) from error
        if self.side == "encoder":
            return Tokenizer(backend)
        start, end = loaded.bos_token_id, loaded.eos_token_id
        if end is None:
            raise InputError(f"{self.folder}: the tokenizer has no end token, so it cannot decode")
        return Tokenizer(backend, end if start is None else start, end)

    def content_hash(self) -> str:
        return sha256_of_files(weight_files(self.folder))

    def weights(
        self, architecture: Architecture, wanted: Shapes
    ) -> Iterator[tuple[str, np.ndarray]]:
        return read_weights(self.folder, architecture, wanted)


class Tiny:
    """A small random backbone that needs no download.

    Saved models do not hold its frozen weights, so they must come out the same in every release.
    """

    name = hub.TINY
    revision: str | None = None

    def __init__(self, side: Side) -> None:
        self.side = side

    def architecture(self) -> Architecture:
        shared = functools.partial(Architecture, positions=512, layers=2, heads=4)
        if self.side == "encoder":
            return shared(
                family="bert", vocabulary=640, width=64, mlp_width=128, activation="gelu",
                norm_epsilon=1e-12, causal=False, norm_first=False, token_types=2,
            )  # fmt: skip
        return shared(
            family="gpt2", vocabulary=768, width=96, mlp_width=192, activation="gelu_new",
            norm_epsilon=1e-5, causal=True, norm_first=True,
        )  # fmt: skip

    def tokenizer(self, texts: Sequence[str]) -> Tokenizer:
        """Byte-level BPE, so that any text can be spelled."""
        backend = tokenizers.Tokenizer(tokenizers.models.BPE())
        backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = tokenizers.decoders.ByteLevel()
        markers = ["[CLS]", "[SEP]"] if self.side == "encoder" else ["<|endoftext|>"]
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=self.architecture().vocabulary,
            special_tokens=markers,
            initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        backend.train_from_iterator((f" {text}" for text in texts), trainer)
        if self.side == "decoder":
            return Tokenizer(backend, start=0, end=0)
        backend.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
        return Tokenizer(backend)

    def content_hash(self) -> str:
        """Of one sample tensor: all are drawn by the same rule."""
        return hashlib.sha256(self._draw("tokens/table", (64, 64)).tobytes()).hexdigest()

    def weights(
        self, architecture: Architecture, wanted: Shapes
    ) -> Iterator[tuple[str, np.ndarray]]:
        for name, shape in wanted.items():
            yield name, self._draw(name, shape.shape).astype(shape.dtype)

    def _draw(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) == 1:
            return np.full(shape, name.endswith("/scale"), np.float32)
        # NumPy promises never to change RandomState's streams, unlike its newer generators'.
        random = np.random.RandomState(zlib.crc32(f"{self.side}/{name}".encode()))
        limit = shape[0] ** -0.5 if name.endswith("/kernel") else 0.2
        return random.uniform(-limit, limit, shape).astype(np.float32)
