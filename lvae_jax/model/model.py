"""The trained model that users hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from lvae_jax.backbones.architecture import Side
from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import checked_count, checked_seed
from lvae_jax.bottlenecks.attributed import AttributedSpace
from lvae_jax.bottlenecks.bottleneck import Geometry
from lvae_jax.bottlenecks.semantic import Semantic
from lvae_jax.conditions.given import Given
from lvae_jax.data.attributes import NONE_KNOWN
from lvae_jax.data.cleaning import listed
from lvae_jax.data.example import Example
from lvae_jax.data.prompts import prompt_of
from lvae_jax.data.tags import Layer, WordTags
from lvae_jax.data.tokens import TokenRows
from lvae_jax.data.trees import COLUMNS, TreeKind, TreeRows, has_tree, trees_of
from lvae_jax.generation.strategy import Decoding
from lvae_jax.model.config import Config
from lvae_jax.model.given_roles import GivenRoles, roles_of_rows, roles_of_texts
from lvae_jax.model.latents import checked_latents
from lvae_jax.model.reranking import decode_reranked
from lvae_jax.model.runner import Runner, Tags
from lvae_jax.model.steerer import Steerer
from lvae_jax.model.text_model import TextModel
from lvae_jax.model.unreadable import naming_origins
from lvae_jax.semantics.trees import Tree

MOST_SAMPLES = 1_000_000

GivenTrees = str | Tree | Iterable[str | Tree]
GivenPrompts = str | Iterable[str]


class Tagger(NamedTuple):
    """Our labellers, which are built on this package's models and so must be handed in."""

    word_tags: Callable[[Layer, Sequence[Example]], Sequence[WordTags]]
    with_trees: Callable[[Sequence[Example], TreeKind, int], Sequence[Example]]


class Model(TextModel):
    """A sentence autoencoder, from `lvae_jax.train` or `lvae_jax.load`.

    The methods that decode are greedy unless given `temperature`, `top_k` or `top_p` (sampling,
    repeatable by `seed`) or `beams` and `length_penalty` (beam search). A `semantic` model
    checks its greedy sentence by encoding it, and may replace it, unless `temperature` is 0.

    A model that reads roles labels sentences itself, unless `roles` gives a tag for each word
    between spaces. One that is conditioned on them also decodes to the `roles` that it is given.
    One that reads trees parses sentences itself, unless `trees` gives one for each.
    One that is conditioned on text takes `prompts`: one for all rows, or one for each.

    A sentence that it cannot read whole is refused, unless `truncate` is true.
    """

    _runner: Runner

    def __init__(
        self,
        runner: Runner,
        folder: Path | None = None,
        step: int | None = None,
        tagger: Tagger | None = None,
    ) -> None:
        self._runner, self._folder, self._step, self._tagger = runner, folder, step, tagger

    @property
    def config(self) -> Config:
        return self._runner.blueprint.config

    @property
    def latent_size(self) -> int:
        return self._runner.blueprint.skeleton.abstract.bottleneck.size

    @property
    def groups(self) -> dict[str, slice]:
        """The columns of each named group, such as `meaning`. Most models have none."""
        return self._runner.blueprint.skeleton.abstract.bottleneck.groups

    @property
    def attributes(self) -> dict[str, tuple[str, ...]]:
        """Those that it can sample and edit by itself, with their values. Most models have none."""
        return steerer.attributes.by_name if (steerer := self._steerer) else {}

    def encode(
        self,
        texts: str | Iterable[str],
        *,
        roles: GivenRoles | None = None,
        trees: GivenTrees | None = None,
        prompts: GivenPrompts | None = None,
        truncate: bool = False,
    ) -> Float[np.ndarray, "batch latent"]:
        """Posterior means, one row a sentence."""
        model, sentences = self._truncating_if(truncate), listed(texts)
        tokens = model._tokenize(sentences, "encoder")["encoder"]
        return self._means(tokens, model._tags(sentences, roles, trees, prompts))

    def decode(
        self,
        z: ArrayLike,
        *,
        roles: GivenRoles | None = None,
        prompts: GivenPrompts | None = None,
        seed: int = 0,
        **decoding: Any,
    ) -> list[str]:
        """One sentence for each row of `z`. A single vector counts as one row."""
        rows = checked_latents(z, self.latent_size)
        return self._decode(rows, seed, decoding, self._wanted(roles, prompts, len(rows)))

    def reconstruct(
        self,
        texts: str | Iterable[str],
        *,
        roles: GivenRoles | None = None,
        trees: GivenTrees | None = None,
        prompts: GivenPrompts | None = None,
        truncate: bool = False,
        seed: int = 0,
        **decoding: Any,
    ) -> list[str]:
        """`decode(encode(texts))`, each to its own roles, and faster on many sentences."""
        model, sentences = self._truncating_if(truncate), listed(texts)
        tokens = model._tokenize(sentences, "encoder", "decoder")
        tags = model._tags(sentences, roles, trees, prompts)
        z = self._means(tokens["encoder"], tags)
        return self._decode(z, seed, decoding, tags, tokens["decoder"].lengths)

    def sample(
        self,
        n: int = 1,
        *,
        roles: GivenRoles | None = None,
        prompts: GivenPrompts | None = None,
        attributes: Mapping[str, str] | None = None,
        seed: int = 0,
        **decoding: Any,
    ) -> list[str]:
        """Decodes `n` draws from the prior, or from the part of it that has the `attributes`."""
        key = jax.random.fold_in(jax.random.key(checked_seed(seed)), 2**31)  # no row has this key
        count = checked_count("n", n, 1, MOST_SAMPLES)
        tags = self._wanted(roles, prompts, count)
        if attributes:
            return self._decode(self._drawn_with(attributes, count, key), seed, decoding, tags)
        z = self._drawn(count, key, tags)
        return self._decode(np.asarray(z), seed, decoding, tags)

    def word_vectors(self, words: Sequence[str]) -> Float[np.ndarray, "words embed"]:
        """For each word, the mean of the encoder's input embeddings of its pieces."""
        return self._runner.word_vectors(words)

    def __repr__(self) -> str:
        config = self._runner.blueprint.config  # under a flow, that of the base
        encoder, decoder = config.encoder.backbone, config.decoder.backbone
        return f"<{type(self).__name__} {encoder} -> {self.latent_size} numbers -> {decoder}>"

    @property
    def _geometry(self) -> Geometry:
        return self._runner.blueprint.skeleton.abstract.bottleneck.geometry

    @property
    def _steerer(self) -> Steerer | None:
        if not isinstance(space := self._runner.bottleneck, AttributedSpace):
            return None
        return Steerer(space, self.config.attributes)

    def _tags(
        self,
        sentences: Sequence[str],
        roles: GivenRoles | None,
        trees: GivenTrees | None = None,
        prompts: GivenPrompts | None = None,
    ) -> Tags:
        examples = list(map(Example, sentences)) if trees is None else self._with(sentences, trees)
        if prompts is not None:
            return self._wanted(roles, prompts, len(sentences))
        if roles is None:
            return tags_of(self, examples)
        if not self._runner.blueprint.encodes_tags:
            raise InputError("roles: this model reads none; cvae and role-groups do")
        return self._runner.blueprint.tag_ids(roles_of_texts(roles, sentences))

    def _with(self, sentences: Sequence[str], trees: GivenTrees) -> list[Example]:
        if (reader := self._runner.blueprint.tree_reader) is None:
            raise InputError("trees: this model reads none; graph-vae does")
        given = list([trees] if isinstance(trees, str | Tree) else trees)
        if len(given) != len(sentences):
            raise InputError(f"trees: {len(given)} are given for {len(sentences)} sentences")
        column = COLUMNS[reader.tree_kind]
        return [Example(text, {column: x}) for text, x in zip(sentences, given, strict=True)]

    def _wanted(self, roles: GivenRoles | None, prompts: GivenPrompts | None, rows: int) -> Tags:
        prompted = None if prompts is None else self._prompted(prompts, rows)
        if roles is None:
            return prompted
        if not isinstance(condition := self._runner.blueprint.config.condition, Given):
            raise InputError("roles: this model's decoder takes none; that of cvae does")
        most = self._runner.blueprint.max_length("decoder")
        return self._runner.blueprint.tag_ids(roles_of_rows(roles, rows, condition.listed, most))

    def _prompted(self, prompts: GivenPrompts, rows: int) -> Tags:
        if not self._runner.blueprint.prompted:
            raise InputError("prompts: this model takes none; transformer-cvae and t-cvae do")
        if len(given := listed(prompts)) not in (1, rows):
            raise InputError(f"prompts: {len(given)} are given for {rows} rows")
        ids = self._runner.blueprint.prompt_ids(given)
        return np.broadcast_to(ids, (rows, ids.shape[1]))

    def _drawn_with(self, attributes: Mapping[str, str], count: int, key: jax.Array) -> np.ndarray:
        steerer = steerer_of(self)
        return steerer.drawn(np.tile(steerer.asked(attributes), (count, 1)), key)

    def _drawn(self, count: int, key: jax.Array, tags: Tags) -> ArrayLike:
        prior = self._runner.prior(tags)
        return prior.sample(key) if prior else self._runner.bottleneck.draw_from_prior(count, key)

    def _tokenize(self, sentences: Sequence[str], *sides: Side) -> dict[Side, TokenRows]:
        self._runner.blueprint.check_readable(sentences)
        return {side: self._runner.blueprint.tokenize(sentences, side) for side in sides}

    def _means(self, tokens: TokenRows, tags: Tags) -> Float[np.ndarray, "batch latent"]:
        if not len(tokens):
            return np.zeros((0, self.latent_size), np.float32)
        return self._runner.means(tokens, tags)

    def _decode(
        self,
        z: np.ndarray,
        seed: int,
        options: dict[str, Any],
        tags: Tags,
        lengths: np.ndarray | None = None,
    ) -> list[str]:
        decoding, seed, runner = Decoding.from_json(options), checked_seed(seed), self._runner
        if not len(z):
            return []
        if isinstance(runner.blueprint.config.bottleneck, Semantic) and decoding == Decoding():
            return decode_reranked(runner, z, seed, lengths)
        return runner.decode(z, decoding, seed, lengths, tags)


def tags_of(model: Model, examples: Sequence[Example]) -> Tags:
    """For a model that reads them: the examples' own, or else our labellers'."""
    blueprint = model._runner.blueprint
    if prompts := own_prompts(model, examples):
        return blueprint.prompt_ids(prompts)
    if (spelled := blueprint.spelled([example.text for example in examples])) is not None:
        return spelled
    if reader := blueprint.tree_reader:
        kind, most = reader.tree_kind, reader.max_nodes
        examples = model._tagger.with_trees(examples, kind, most) if model._tagger else examples
        return TreeRows.of(trees_of(examples, kind, most), reader.labels, most)
    if not (blueprint.encodes_tags and blueprint.tag_reader and model._tagger):
        return None
    return blueprint.tag_ids(model._tagger.word_tags(blueprint.tag_reader.layer, examples))


def own_prompts(model: Model, examples: Sequence[Example]) -> list[str] | None:
    """If the model takes prompts, and any example has one."""
    prompted = model._runner.blueprint.prompted
    prompts = [prompt_of(example, prompted.column) for example in examples] if prompted else []
    return prompts if any(prompts) else None


def own_trees(model: Model, examples: Sequence[Example]) -> list[Tree] | None:
    """If the model reads trees, and the examples have them."""
    reader = model._runner.blueprint.tree_reader
    if not (reader and any(has_tree(example, reader.tree_kind) for example in examples)):
        return None
    return list(trees_of(examples, reader.tree_kind, reader.max_nodes))


def steerer_of(model: Model) -> Steerer:
    if (steerer := model._steerer) is None:
        raise InputError(NONE_KNOWN)
    return steerer


def geometry_of(model: Model) -> Geometry:
    return model._geometry


def runner_of(model: Model) -> Runner:
    """For the package's own use: the level below text, which is not part of the public API."""
    return model._runner


def encoded_examples(
    model: Model, examples: Sequence[Example]
) -> Float[np.ndarray, "batch latent"]:
    """As `encode`, with the examples' own roles if the model reads any."""
    with naming_origins(examples):
        tokens = model._tokenize([example.text for example in examples], "encoder")["encoder"]
        return model._means(tokens, tags_of(model, examples))


def encoded_without_form(model: Model, texts: Sequence[str]) -> Float[np.ndarray, "batch latent"]:
    """Only the `semantic` group is the sentences' own. That spares parsing them."""
    bare = [Tree("S", ())] * len(texts)
    blueprint = model._runner.blueprint
    tags = TreeRows.of(bare, (), 1) if blueprint.tree_reader else blueprint.spelled(texts)
    return model._means(model._tokenize(texts, "encoder")["encoder"], tags)


def encoded_in_detail(
    model: Model, texts: Iterable[str], trees: GivenTrees | None = None
) -> tuple[np.ndarray, ...]:
    """As `encode`, with the rest of what `Autoencoder.in_detail` gives."""
    sentences = listed(texts)
    tokens = model._tokenize(sentences, "encoder")["encoder"]
    return model._runner.in_detail(tokens, model._tags(sentences, None, trees))


def folder_of(model: Model) -> Path | None:
    """Where it was loaded from, which is where its training log lies."""
    return model._folder


def step_of(model: Model) -> int | None:
    """The checkpoint that it was loaded from, if that was a run's."""
    return model._step
