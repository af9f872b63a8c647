"""Syntax encoders and injections at equal budgets, and what each group knows.

    python experiments/separation.py [--corpora NAME...] [--models NAME...] [--scale pod]

Writes results/separation.json. Every model has a latent of 192 numbers. `longer` gives the paper's
best model the steps of `graph-vae`.
"""

import argparse
import functools
from pathlib import Path

import full_scale
from recording import SCALE, Record, mean, options_of, trained

import lvae_jax as lvae
from lvae_jax.metrics import bleu1

STEPS, TEST_SENTENCES, LONG = {"worldtree": 150, "math": 100}, 256, 1200
CORPORA = {"worldtree": "worldtree-parses:test", "math": "math:eval"}
TRAINING = {"worldtree": {"buckets": 2}, "math": {"buckets": 1, "batch_size": 16}}
AT_FULL_SCALE = full_scale.between_bert_and_gpt2


def graph_vae(**changes) -> lvae.Config:
    return lvae.recipes.graph_vae().with_settings({"injections": "remainder", **changes})


def into_attention(kind: str, key_values: str) -> lvae.Config:
    """Where keys and values get nothing, the semantic group is a memory slot."""
    settings = {f"injections.{kind}.reads": "syntax", f"injections.{kind}.key_values": key_values}
    if key_values == "none":
        return graph_vae(
            injections=[kind, "memory"], **settings, **{"injections.memory.reads": "semantic"}
        )
    return graph_vae(injections=[kind], **settings)


PLAIN = lvae.recipes.pooled_vae(latent_size=192)
MODELS = {
    "attention, remainder": graph_vae(),
    "attention, addition QKV": into_attention("addition", "semantic"),
    "attention, addition Q": into_attention("addition", "none"),
    "attention, fusion QKV": into_attention("fusion", "semantic"),
    "attention, fusion Q": into_attention("fusion", "none"),
    "attention, memory": graph_vae(injections="memory"),
    "plain, remainder": PLAIN,
    "plain, memory": PLAIN.with_settings({"injections": "memory"}),
    **{f"{x}, remainder": graph_vae(**{"syntax.convolution": x}) for x in ("gcn", "sage")},
    **{f"{x}, remainder": graph_vae(syntax=x) for x in ("lstm", "vgae", "siamese")},
}
PAPERS_BEST = "attention, addition QKV"


def reconstruction(model, data: str, count: int | None) -> dict:
    """With the corpus's own trees."""
    examples = lvae.read_data(data, limit=count)
    texts, column = [x.text for x in examples], "tree" if "worldtree" in data else "expression_tree"
    reads_trees = getattr(model.config.syntax, "reads_trees", False)
    trees = [x.annotations[column] for x in examples] if reads_trees else None
    said = model.reconstruct(texts, trees=trees)
    return {
        "bleu1": mean(list(map(bleu1, said, texts))),
        "exact": sum(a == b for a, b in zip(said, texts, strict=True)) / len(texts),
    }


def knowledge(model, data: str, **options) -> dict:
    return lvae.probe(model, data, only="groups", **options)["models"][0]["probes"]["groups"]


def row(corpus: str, name: str, steps: int, runs: Path) -> dict:
    data, config = CORPORA[corpus], MODELS[name].with_training(**TRAINING[corpus])
    run = runs / f"{corpus} {name}".replace(",", "").replace(" ", "-")
    model, training = trained(config, steps, data.partition(":")[0], run)
    found = reconstruction(model, data, TEST_SENTENCES)
    if model.groups and name.endswith("remainder"):
        # Without pairs to score, the probe leaves out similarity, which would parse all of STS-B.
        found["groups"] = knowledge(model, data, pairs=unscored(runs))["scores"]
    return found | {"training": training}


def unscored(runs: Path) -> Path:
    (path := runs / "pairs.csv").write_text("text,other,score\na,b,1\n")
    return path


def recipe(runs: Path) -> dict:
    data, config = CORPORA["worldtree"], lvae.recipes.graph_vae().with_training(buckets=3)
    model, training = trained(config, LONG, "worldtree-parses", runs / "graph-vae")
    return {
        **reconstruction(model, data, None),
        "groups": knowledge(model, data),
        "training": training,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="*", choices=CORPORA, default=list(CORPORA))
    models = [*MODELS, "graph-vae", "longer"]
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    options = options_of(parser, "separation", Path("runs/separation"), AT_FULL_SCALE)
    record, runs = Record(options.result), options.runs
    for name in options.models:
        if name == "graph-vae":
            record.add(name, functools.partial(recipe, runs))
            continue
        for corpus in options.corpora:
            if name in MODELS:
                compute = functools.partial(row, corpus, name, STEPS[corpus], runs)
                record.add(f"{corpus}: {name}", compute)
            elif name == "longer" and not SCALE.is_pod:
                compute = functools.partial(row, corpus, PAPERS_BEST, LONG, runs / name)
                record.add(f"{corpus}: {PAPERS_BEST}, longer", compute)


if __name__ == "__main__":
    main()
