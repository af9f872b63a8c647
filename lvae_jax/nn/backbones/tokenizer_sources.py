"""Makes a `Tokenizer`: from a backbone's folder, or from the training text."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import tokenizers

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import read_json
from lvae_jax.base.notices import quieted
from lvae_jax.nn.backbones import locations
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.backbones.families.catalog import import_transformers
from lvae_jax.nn.backbones.sentence_settings import default_prompt, lowers_case
from lvae_jax.nn.backbones.tokenizer import Tokenizer


def read_tokenizer(folder: Path, side: Side) -> Tokenizer:
    if not locations.has_tokenizer(folder):  # transformers would make up an empty vocabulary
        raise InputError(f"{folder}: has none of {', '.join(locations.VOCABULARY_FILES)}")
    auto = import_transformers().AutoTokenizer
    try:
        with quieted("transformers"):
            loaded = auto.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
        backend = tokenizers.Tokenizer.from_str(loaded.backend_tokenizer.to_str())
    except Exception as error:  # the tokenizers library raises bare Exceptions
        raise InputError(f"{folder}: cannot read the tokenizer ({first_line(error)})") from error
    if side == "encoder":
        if lowers_case(folder):
            steps = [tokenizers.normalizers.Lowercase(), backend.normalizer]
            backend.normalizer = tokenizers.normalizers.Sequence(
                [x for x in steps if x is not None]
            )
        return Tokenizer(backend, spaced=False)
    if (end := loaded.eos_token_id) is None:
        raise InputError(f"{folder}: the tokenizer has no end token, so it cannot decode")
    config = read_json(folder / "config.json", dict)
    padding = loaded.pad_token_id if config["model_type"] in ("t5", "mt5") else None
    starts = (config.get("decoder_start_token_id"), padding, loaded.bos_token_id, end)
    start = next(token for token in starts if token is not None)
    return Tokenizer(backend, start, end, spaced=_needs_a_space(backend))


def with_default_prompt(tokenizer: Tokenizer, folder: Path) -> Tokenizer:
    """That of a sentence-transformers folder."""
    prompt = default_prompt(folder)
    for token in tokenizer.backend.get_added_tokens_decoder().values():
        if token.special and token.content in prompt:  # it would be read as plain text
            raise InputError(f"{folder}: a default prompt with {token.content!r} is not supported")
    return dataclasses.replace(tokenizer, prompt=prompt)


def _needs_a_space(backend: tokenizers.Tokenizer) -> bool:
    """Byte-level vocabularies do; SentencePiece ones put their own in front."""
    plain = backend.encode("a", add_special_tokens=False).tokens
    return not "".join(plain).startswith("\u2581")


def learn_tokenizer(texts: Iterable[str], most_ids: int, side: Side) -> Tokenizer:
    """Byte-level BPE, so that any text can be spelled."""
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=most_ids,
        special_tokens=["[CLS]", "[SEP]"] if side == "encoder" else ["<|endoftext|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator((f" {text}" for text in texts), trainer)
    if side == "decoder":
        return Tokenizer(backend, start=0, end=0)
    backend.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
    return Tokenizer(backend)
