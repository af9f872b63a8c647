"""The two layers that trained labellers give, for any sentences: cached, or else computed."""

from collections.abc import Mapping, Sequence
from typing import Any

from lvae_jax.base.files import remembered_sha256
from lvae_jax.base.notices import Tally, log
from lvae_jax.runtime.annotators.adapters import Adapters, adapter_path, read_alike
from lvae_jax.runtime.annotators.cache import LabelCache, Sentence
from lvae_jax.runtime.annotators.windows import joined_roles, joined_trees, windows
from lvae_jax.runtime.labeller import Labeller, most_words
from lvae_jax.semantics.roles import Frame, Roles, tags_of
from lvae_jax.semantics.trees import Tree

MOST_WORDS = 5000
"""Each predicate has a tag for every word, so a text's roles grow with the square of this."""

_BLOCK = 1024  # sentences whose features are held at once, and after which the cache is written
_ADAPTERS = Adapters()


def labelled(layers: Sequence[str], sentences: Sequence[Sentence]) -> dict[str, list[Any]]:
    """For `roles`, `tree` or both, each sentence's structure."""
    distinct = list(dict.fromkeys(sentences))
    hashes = {layer: remembered_sha256([adapter_path(layer)]) for layer in layers}
    caches = {layer: LabelCache(sha256) for layer, sha256 in hashes.items()}
    known = {layer: cache.read(distinct) for layer, cache in caches.items()}
    missing = sorted((x for x in distinct if any(x not in own for own in known.values())), key=len)
    tally = Tally("annotated", len(missing))
    for start in range(0, len(missing), _BLOCK):
        block = missing[start : start + _BLOCK]
        labellers = {x: _ADAPTERS.labeller(adapter_path(x), hashes[x]) for x in layers}
        for layer, found in _computed(labellers, block, tally).items():
            new = {words: _stored(x) for words, x in zip(block, found, strict=True)}
            caches[layer].write(new)
            known[layer] |= new
    return {
        layer: [_restored(layer, words, known[layer][words]) for words in sentences]
        for layer in layers
    }


def roles_given(sentences: Sequence[Sentence], predicates: Sequence[Sequence[int]]) -> list[Roles]:
    labeller, found, tally = opened("roles"), [], Tally("annotated", len(sentences))
    for start in range(0, len(sentences), _BLOCK):
        block = slice(start, start + _BLOCK)
        found += _computed({"roles": labeller}, sentences[block], tally, predicates[block])["roles"]
    return found


def opened(layer: str) -> Labeller:
    """It downloads the backbone if need be."""
    return _ADAPTERS.labeller(adapter_path(layer), remembered_sha256([adapter_path(layer)]))


def _computed(
    labellers: Mapping[str, Labeller],
    sentences: Sequence[Sentence],
    tally: Tally,
    predicates: Sequence[Sequence[int]] | None = None,
) -> dict[str, list[Any]]:
    most = min(most_words(x.runner.spec) for x in labellers.values())
    cuts = [list(windows(words, most)) for words in sentences]
    if long := sum(len(own) > 1 for own in cuts):
        log.warning(f"{long:,} sentences have more than {most} words, and were labelled in parts")
    places = [(row, cut) for row, own in enumerate(cuts) for cut in own]
    parts = [sentences[row][cut] for row, cut in places]
    first, *_ = labellers.values()
    shared, found = first.features(parts, tally), dict[str, list[Any]]()
    for layer, labeller in labellers.items():
        alike = labeller is first or read_alike(labeller.runner.spec, first.runner.spec)
        features = shared if alike else labeller.features(parts)
        if layer == "tree":
            trees = iter(labeller.trees(parts, features))
            found[layer] = [joined_trees([next(trees) for _ in own]) for own in cuts]
            continue
        if predicates is None:
            chosen = labeller.predicates(features)
        else:
            chosen = [
                [x - cut.start for x in predicates[row] if cut.start <= x < cut.stop]
                for row, cut in places
            ]
        roles = iter(labeller.roles(parts, features, chosen))
        found[layer] = [joined_roles([next(roles) for _ in own]) for own in cuts]
    return found


def _stored(structure: Tree | Roles) -> Any:
    """Without its words."""
    if isinstance(structure, Tree):
        return structure.tags, structure.spans()
    return [(frame.predicate, frame.spans) for frame in structure]


def _restored(layer: str, words: Sentence, value: Any) -> Tree | Roles:
    if layer == "tree":
        return Tree.from_spans(words, *value)
    return Roles(words, tuple(Frame(words, x, tuple(tags_of(y, len(words)))) for x, y in value))
