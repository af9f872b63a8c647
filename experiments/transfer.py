"""How often `transfer` gives one sentence's content in another's form.

    python experiments/transfer.py [--rows NAME...] [--split validation]

Writes results/transfer.json. Sentences are given raw, so a model that reads trees uses our parser.
The WorldTree row takes the `graph-vae` run that separation.py leaves beside these runs.
"""

import functools
import re
from pathlib import Path

import numpy as np
from few_meanings import FACTORS, examples_of, written
from recording import folder_for, mean, run_rows, share, shuffled, trained

import lvae_jax as lvae
from lvae_jax.semantics import Tree, content_words, tree_distance

PAIRS, STEPS, STEPS_OF_OTHERS = 250, 400, 150
CONTENT, FORM = (
    ("subject", "verb", "object", "modifier"),
    ("number", "tense", "negation", "question"),
)
MEANINGS, SENTENCES_EACH = 300, 40
"""Of dSentences, how many verbs with their objects, and how many of each one's forms."""
IN_A_TREE = [n for n, x in enumerate(FACTORS) if n and x not in ("gender", "number", "person")]
"""A tree has one label for every pronoun."""
RECIPES = {
    "graph-vae": lvae.recipes.graph_vae(),
    "graph-vae, no form columns": lvae.recipes.graph_vae().with_settings(
        {"syntax.form_columns": ()}
    ),
    "dss-vae": lvae.recipes.dss_vae(),
    "vgvae": lvae.recipes.vgvae(),
    "sivae": lvae.recipes.sivae(),
    "hrq-vae": lvae.recipes.hrq_vae(),
}


def paired(examples: list[lvae.Example]) -> list[tuple[lvae.Example, lvae.Example]]:
    drawn = shuffled(examples)[: 2 * PAIRS]
    return list(zip(drawn[::2], drawn[1::2], strict=True))


def transferred(model, pairs: list[tuple[lvae.Example, lvae.Example]]) -> list[str]:
    return lvae.control.transfer(model, [a.text for a, _ in pairs], [b.text for _, b in pairs])


def model_of(name: str, data: str, run: Path) -> tuple:
    steps = STEPS if name == "graph-vae" else STEPS_OF_OTHERS
    return trained(RECIPES[name].with_training(buckets=1), steps, data, run)


def on_grammar(name: str, split: str, runs: Path) -> dict:
    model, training = model_of(name, "grammar", folder_for(runs, name))
    pairs = paired(lvae.read_data(f"grammar:{split}"))
    parses = [lvae.grammar.parse(text) or {} for text in transferred(model, pairs)]

    def kept(side: int, names: tuple[str, ...]) -> np.ndarray:
        found = zip(parses, pairs, strict=True)
        return np.array(
            [all(x.get(n) == pair[side].annotations[n] for n in names) for x, pair in found]
        )

    content, form = kept(0, CONTENT), kept(1, FORM)
    return {
        "exact": share(content & form),
        "content": share(content),
        "form": share(form),
        "training": training,
    }


def on_dsentences(name: str, split: str, runs: Path) -> dict:
    """Some sentences stand for several forms, and any of those is right."""
    every = {own: examples_of(own, MEANINGS) for own in ("train", "validation", "test")}
    rows = shuffled(every["train"])[: MEANINGS * SENTENCES_EACH]
    model, training = model_of(name, written(rows, runs), runs / f"dsentences-{name}")
    text_of, factors_of = {}, {}
    for example in (x for own in every.values() for x in own):
        text_of[factors := tuple(example.annotations[x] for x in FACTORS)] = example.text
        factors_of.setdefault(example.text, []).append(factors)
    pairs, seen = paired(list({x.text: x for x in every[split]}.values())), {x.text for x in rows}
    right = [
        {text_of[a.annotations["verb_object"], *form[1:]] for form in factors_of[b.text]}
        for a, b in pairs
    ]
    said = transferred(model, pairs)
    but_for_the_subject = [
        any(
            own[0] == a.annotations["verb_object"] and all(own[n] == form[n] for n in IN_A_TREE)
            for own in factors_of.get(text, [])
            for form in factors_of[b.text]
        )
        for text, (a, b) in zip(said, pairs, strict=True)
    ]
    return {
        "exact": share([x in own for x, own in zip(said, right, strict=True)]),
        "but_for_the_subject": share(but_for_the_subject),
        "answer_in_training": share([bool(own & seen) for own in right]),
        "training": training,
    }


def plain_tree(tree: Tree) -> Tree:
    """Only the phrases' labels: without the words, the parser's TOP, and tags such as -TMP."""
    if tree.label == "TOP" and len(tree.branches) == 1:
        return plain_tree(tree.branches[0])
    label = re.sub(r"(?<=[A-Z])[-=].*", "", tree.label)
    return Tree(label, tuple(plain_tree(branch) for branch in tree.branches))


def on_worldtree(split: str, run: Path) -> dict:
    """No answer is known, so the output is compared with A and B, beside saying A again."""
    pairs = paired(lvae.read_data(f"worldtree-parses:{split}"))
    meanings, forms = ([x.text for x in side] for side in zip(*pairs, strict=True))
    said = transferred(lvae.load(run), pairs)
    trees = [list(map(plain_tree, lvae.annotate("tree", x))) for x in (said, meanings, forms)]

    def words_of(sources: list[str]) -> dict:
        bags = (
            (set(content_words(a)), set(content_words(b)))
            for a, b in zip(sources, said, strict=True)
        )
        return mean([len(own & found) / len(own) for own, found in bags if own])

    return {
        "words_of_meaning": words_of(meanings),
        "words_of_form": words_of(forms),
        "edits_to_meaning": mean(list(map(tree_distance, trees[0], trees[1]))),
        "edits_to_form": mean(list(map(tree_distance, trees[0], trees[2]))),
        "edits_between_inputs": mean(list(map(tree_distance, trees[1], trees[2]))),
    }


def rows(split: str, runs: Path) -> dict:
    of_worldtree = runs.parent / "separation" / "graph-vae"
    return {
        **{f"grammar: {x}": functools.partial(on_grammar, x, split, runs) for x in RECIPES},
        "dsentences: graph-vae": functools.partial(on_dsentences, "graph-vae", split, runs),
        "worldtree: graph-vae": functools.partial(on_worldtree, split, of_worldtree),
    }


if __name__ == "__main__":
    run_rows(__doc__, "transfer", rows)
