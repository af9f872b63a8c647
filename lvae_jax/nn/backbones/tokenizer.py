"""Text to ids and back, within a length limit."""

import bisect
import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tokenizers
from jaxtyping import Bool, Int

from lvae_jax.data.tokens import TokenRows


class Coverage(NamedTuple):
    """How a tokenizer fares with some texts."""

    counts: Int[np.ndarray, " rows"]
    """The tokens of each text, without markers."""
    lost: dict[int, str]
    """By row, the first character or word that the tokens do not hold."""


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """An encoder's tokenizer adds its own markers. A decoder's ends each sentence with `end`."""

    backend: tokenizers.Tokenizer
    start: int | None = None
    end: int | None = None
    spaced: bool = True
    """With a space in front, a byte-level vocabulary spells the first word like any other."""
    prompt: str = ""
    """What an encoder reads before each sentence. Its tokens count as the sentence's own."""

    def __post_init__(self) -> None:
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # "[SEP]" in a user's text is text

    @property
    def size(self) -> int:
        """One more than the largest id."""
        return int(max(self.backend.get_vocab().values())) + 1

    @property
    def markers(self) -> int:
        """How many ids are added to a sentence's own."""
        return 1 if self.end is not None else int(self.backend.num_special_tokens_to_add(False))

    def word_starts(self) -> bytes:
        """For each id, whether its token begins with a space, as each vocabulary writes one."""
        flags = np.zeros(self.size, bool)
        for token, number in self.backend.get_vocab().items():
            flags[number] = token.startswith(("\u0120", "\u2581", " "))
        return flags.tobytes()

    def encode(self, texts: Sequence[str], max_length: int) -> TokenRows:
        """Keeps the first `max_length` tokens of each text; markers come on top."""
        rows, cut = [], []
        for encoding in self._split(self._prompted(texts)):
            cut.append(len(encoding) > max_length)
            encoding.truncate(max_length)
            if self.end is None:
                rows.append(self.backend.post_process(encoding).ids)
            else:
                # SentencePiece can spell the text "</s>" as the end token itself.
                rows.append([*(token for token in encoding.ids if token != self.end), self.end])
        return TokenRows.of(rows, cut)

    def encode_pairs(
        self, first: Sequence[str], second: Sequence[str], max_length: int
    ) -> tuple[TokenRows, TokenRows]:
        """An encoder's tokens for each two texts as one, and the segment of each token."""
        joined, cut = [], []
        for pair in zip(self._split(first), self._split(second), strict=True):
            cut.append(max(map(len, pair)) > max_length)
            for encoding in pair:
                encoding.truncate(max_length)
            joined.append(self.backend.post_process(*pair))
        return (
            TokenRows.of([encoding.ids for encoding in joined], cut),
            TokenRows.of([encoding.type_ids for encoding in joined], cut),
        )

    def pieces(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's ids, without markers."""
        return [encoding.ids for encoding in self._split(words)]

    def count(self, texts: Sequence[str]) -> Int[np.ndarray, " rows"]:
        """The tokens of each sentence, without markers."""
        return np.array([len(encoding) for encoding in self._split(self._prompted(texts))], int)

    def coverage(self, texts: Sequence[str]) -> Coverage:
        """A decoder must write a text back as it is, spaces aside. An encoder must have a token
        for all that its normaliser leaves, since it folds case or accents by design.
        """
        rows = self.pieces(texts := self._prompted(texts))
        lost = self._unread(texts, rows) if self.end is None else self._unwritten(texts, rows)
        return Coverage(np.array([len(row) for row in rows], np.int64), lost)

    def _unwritten(self, texts: Sequence[str], rows: list[list[int]]) -> dict[int, str]:
        lost = {}
        for row, pair in enumerate(zip(texts, self.backend.decode_batch(rows), strict=True)):
            given, written = ("".join(text.split()) for text in pair)
            if given != written:
                lost[row] = next(
                    x or given for x, y in itertools.zip_longest(given, written) if x != y
                )
        return lost

    def _unread(self, texts: Sequence[str], rows: list[list[int]]) -> dict[int, str]:
        lost, skipped = {}, set(filter(self._skips, set("".join(texts))))
        for row, (text, ids) in enumerate(zip(texts, rows, strict=True)):
            if self._unknown_id in ids:
                encoding = self.backend.encode(text, add_special_tokens=False)
                spans = zip(encoding.ids, encoding.offsets, strict=True)
                words = (text[start:end] for x, (start, end) in spans if x == self._unknown_id)
                lost[row] = next(words, text).strip()
            elif not skipped.isdisjoint(text):
                lost[row] = next(character for character in text if character in skipped)
        return lost

    @functools.cached_property
    def _unknown_id(self) -> int | None:
        model = json.loads(self.backend.to_str())["model"]
        token = model.get("unk_token")
        return self.backend.token_to_id(token) if token else model.get("unk_id")

    def _skips(self, character: str) -> bool:
        """BPE without an unknown token leaves no trace of a symbol that it lacks."""
        backend, model = self.backend, self.backend.model
        if not isinstance(model, tokenizers.models.BPE) or model.unk_token or model.byte_fallback:
            return False
        text = backend.normalizer.normalize_str(character) if backend.normalizer else character
        if backend.pre_tokenizer:
            text = "".join(word for word, _ in backend.pre_tokenizer.pre_tokenize_str(text))
        return any(backend.token_to_id(x) is None for x in text if not x.isspace())

    def word_numbers(self, text: str, max_length: int) -> list[int]:
        """For each id of `encode`, the word between spaces that it is in; -1 for a marker."""
        spelled = f" {text}" if self.spaced else text
        starts = [word.start() for word in re.finditer(r"\s*\S+", spelled)]
        encoding = self.backend.encode(spelled, add_special_tokens=False)
        encoding.truncate(max_length)
        if self.end is None:
            encoding = self.backend.post_process(encoding)
        spans = zip(encoding.ids, encoding.offsets, strict=True)  # a marker's is empty, at 0
        numbers = [bisect.bisect_left(starts, end) - 1 for x, (_, end) in spans if x != self.end]
        return numbers + [-1] * (self.end is not None)

    def _prompted(self, texts: Sequence[str]) -> list[str]:
        return [self.prompt + text for text in texts]

    def _split(self, texts: Sequence[str]) -> list[tokenizers.Encoding]:
        if self.spaced:
            texts = [f" {text.strip()}" if text.strip() else "" for text in texts]
        return list(self.backend.encode_batch_fast(list(texts), add_special_tokens=False))

    def round_trip(
        self, texts: Sequence[str], max_length: int
    ) -> tuple[list[str], Bool[np.ndarray, " rows"]]:
        """The texts that the first ids spell, and which were cut. Own markers count as ids."""
        room = max_length - self.backend.num_special_tokens_to_add(False)
        rows = [encoding.ids for encoding in self._split(texts)]
        cut = np.array([len(row) > room for row in rows], bool)
        return self.backend.decode_batch([row[:room] for row in rows]), cut

    def decode(self, ids: Int[np.ndarray, "batch seq"], *, stop_at_end: bool = True) -> list[str]:
        """Special tokens are left out."""
        rows = ids.tolist()
        if stop_at_end:
            rows = [row[: row.index(self.end)] if self.end in row else row for row in rows]
        return [text.strip() for text in self.backend.decode_batch(rows)]

    def to_json(self) -> str:
        backend = json.loads(self.backend.to_str())
        saved = {"start": self.start, "end": self.end, "spaced": self.spaced, "tokenizer": backend}
        return json.dumps(saved | ({"prompt": self.prompt} if self.prompt else {}))

    @classmethod
    def from_json(cls, text: str) -> "Tokenizer":
        saved = json.loads(text)
        backend = tokenizers.Tokenizer.from_str(json.dumps(saved["tokenizer"]))
        spaced, prompt = saved.get("spaced", True), saved.get("prompt", "")
        return cls(backend, saved["start"], saved["end"], spaced, prompt)
