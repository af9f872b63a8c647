"""Commands that use a trained model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lvae_jax as lvae
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.cli.options import (
    Beams,
    Column,
    Json,
    LengthPenalty,
    ModelName,
    OptionalData,
    Seed,
    Temperature,
    Texts,
    TopK,
    TopP,
    autoencoder,
    given_sentences,
)
from lvae_jax.cli.output import print_json, print_sentences, print_table

Roles = Annotated[
    str | None, Option(metavar="TAGS", help="For a cvae, a role a word, as in 'ARG0 V ARG1'.")
]


def encode(
    model: ModelName,
    out: Annotated[Path, Option(metavar="Z.npy", help="Where to write the array.")],
    texts: Texts = None,
    data: OptionalData = None,
    column: Column = None,
    as_json: Json = False,
) -> None:
    """Write posterior means, or a sentence encoder's vectors, one row a sentence."""
    from lvae_jax.storage.latent_files import write_latents

    if out.suffix != ".npy":  # so that a slip cannot overwrite the text it reads
        raise InputError(f"--out {out}: the name must end in .npy")
    sentences = given_sentences(texts, data, column)
    if isinstance(loaded := lvae.load(model), lvae.CrossEncoder):
        raise InputError(f"{model}: a cross-encoder scores pairs and has no vectors; see compare")
    z = loaded.encode(sentences)
    write_latents(out, z)
    log.info(f"wrote {len(z):,} x {z.shape[1]} numbers to {out}")
    if as_json:
        print_json({"out": str(out), "shape": z.shape})


def decode(
    model: ModelName,
    latents: Annotated[Path, Argument(metavar="Z.npy", help="One latent a row.")],
    roles: Roles = None,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    beams: Beams = 1,
    length_penalty: LengthPenalty = 0.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Turn each row of an array into a sentence."""
    from lvae_jax.model.model import checked_latents
    from lvae_jax.storage.latent_files import read_latents

    z, loaded = read_latents(latents), autoencoder(model)
    try:
        z = checked_latents(z, loaded.latent_size)
    except InputError as error:
        raise InputError(f"{latents}: {error}") from error
    decoding = _decoding(temperature, top_k, top_p, beams, length_penalty)
    print_sentences(loaded.decode(z, roles=roles, seed=seed, **decoding), as_json)


def reconstruct(
    model: ModelName,
    texts: Texts = None,
    data: OptionalData = None,
    column: Column = None,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    beams: Beams = 1,
    length_penalty: LengthPenalty = 0.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Encode sentences, then decode them."""
    sentences = given_sentences(texts, data, column)
    decoding = _decoding(temperature, top_k, top_p, beams, length_penalty)
    print_sentences(autoencoder(model).reconstruct(sentences, seed=seed, **decoding), as_json)


def sample(
    model: ModelName,
    n: Annotated[int, Option("-n", min=1, help="How many.")] = 10,
    roles: Roles = None,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    beams: Beams = 1,
    length_penalty: LengthPenalty = 0.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Decode draws from the prior."""
    decoding = _decoding(temperature, top_k, top_p, beams, length_penalty)
    print_sentences(autoencoder(model).sample(n, roles=roles, seed=seed, **decoding), as_json)


def compare(
    model: ModelName,
    first: Annotated[str, Argument(metavar="A", help="A sentence, or a premise.")],
    second: Annotated[str, Argument(metavar="B", help="Another sentence.")],
    as_json: Json = False,
) -> None:
    """Score two sentences with a sentence encoder or a cross-encoder."""
    pair = given_sentences([first, second])
    if not isinstance(loaded := lvae.load(model), lvae.SentenceEncoder | lvae.CrossEncoder):
        raise InputError(f"{model}: is an autoencoder; compare needs sbert or cross-encoder")
    found: dict[str, object] = {}
    if isinstance(loaded, lvae.SentenceEncoder) or not loaded.labels:
        found["similarity"] = float(loaded.similarity(*pair)[0])
    if loaded.labels:
        [chances] = loaded.classify(*pair)
        found |= {"label": loaded.labels[chances.argmax()], "probability": float(chances.max())}
    print_table(found, as_json)


def _decoding(*values: float | None) -> dict[str, Any]:
    names = ("temperature", "top_k", "top_p", "beams", "length_penalty")
    return dict(zip(names, values, strict=True))
