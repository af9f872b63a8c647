"""The tutorial's figures, each beside the row of ours that is most like it."""

from collections.abc import Sequence
from typing import NamedTuple

from tables import GENERATED, at, recorded, table

SPLITS = ("eval", "var", "easy", "eq", "len")


class Pair(NamedTuple):
    label: str
    published: str
    script: str
    row: str
    paths: Sequence[str]
    """Of our figures in that row."""

    def cells(self) -> list[object]:
        results = recorded(self.script)
        if (row := results.get(self.row)) is None:
            return [self.label, self.published, "not run", "", "", ""]
        training = row.get("training") or results[self.row.partition(":")[0]]["training"]
        ours = " / ".join(f"{at(row, path):.3f}" for path in self.paths)
        cost = training["steps"], training.get("minutes", "")
        machine = row.get("machine", results["machine"])
        return [self.label, self.published, ours, *cost, short_name(machine)]


def short_name(machine: dict) -> str:
    family = "EPYC" if "EPYC" in machine["processor"] else "Xeon"
    return f"{family}, bf16" if machine["bfloat16_units"] else family


def compared(pairs: Sequence[Pair]) -> str:
    header = ("Row", "Published", "Ours", "Steps", "Minutes", "Machine")
    return table(header, [pair.cells() for pair in pairs])


RECONSTRUCTION = [
    Pair(label, published, "reconstruction", f"worldtree: {row}", ["drawn_bleu1", "scores bleu1"])
    for label, published, row in [
        ("Optimus, beta 0", "0.21", "optimus 0.0"),
        ("Optimus, beta 0.1", "0.38", "optimus 0.1"),
        ("Optimus, beta 0.5", "0.36", "optimus 0.5"),
        ("Optimus, beta 1", "0.10", "optimus 1.0"),
        ("Optimus, beta 0.1, longer", "0.38", "optimus 0.1, longer"),
        ("LlaMaVAE, beta 0", "0.58", "llamavae 0.0"),
        ("LlaMaVAE, beta 0.1", "0.56", "llamavae 0.1"),
        ("LlaMaVAE, beta 0.5", "0.55", "llamavae 0.5"),
        ("LlaMaVAE, beta 1", "0.53", "llamavae 1.0"),
        ("LlaMaVAE, beta 0.1, longer", "0.56", "llamavae 0.1, longer"),
        ("AAE", "0.35", "aae"),
        ("LAAE", "0.26", "laae"),
        ("DAAE", "0.22", "daae"),
        ("beta-VAE", "0.06", "beta-vae"),
        ("our `default`", "", "default"),
    ]
]
DEFINITIONS = [
    Pair(label, published, "definitions", "invertible-cvae", [path])
    for label, published, path in [
        ("Sense-BLEU", "0.027", "sense_bleu"),
        ("Reverse dictionary, cosine", "0.846", "cosine"),
        ("Reverse dictionary, rank (lower is better)", "0.436", "rank"),
    ]
]
_BY_SPLIT = [f"splits {split} bleu1" for split in SPLITS]
CODES = [
    Pair("T5VQVAE small, WorldTree", "0.81", "discrete_codes", "t5vqvae", ["test bleu1"]),
    Pair("Optimus (ours: `pooled-vae`)", "0.68", "discrete_codes", "gaussian", ["test bleu1"]),
    Pair("Smoothness, T5VQVAE", "0.65", "discrete_codes", "t5vqvae: stepwise", ["smoothness"]),
    Pair("Smoothness, Optimus (ours: `pooled-vae`)", "0.21", "discrete_codes", "gaussian: linear", ["smoothness"]),
    Pair("T5VQVAE small, inference", "0.11", "conclusions", "t5vqvae", ["without_type"]),
    Pair("Mathematics, reconstruction", "0.97 / 0.65 / 0.95 / 0.90 / 0.69", "mathematics", "autoencoding", _BY_SPLIT),
    Pair("Mathematics, derivation", "0.75 / 0.57 / 0.77 / 0.48 / 0.50", "mathematics", "derivation", _BY_SPLIT),
]  # fmt: skip
_SYNTAX = [
    ("Optimus", "plain, memory", "0.35", "0.99"),
    ("Multi-task LSTM", "lstm, remainder", "0.41 / 0.40", "1.00 / 0.74"),
    ("Multi-task VGAE", "vgae, remainder", "0.26 / 0.40", "0.99 / 0.81"),
    ("Two BERTs", "siamese, remainder", "0.49 / 0.43", "1.00 / 0.85"),
    ("GCN", "gcn, remainder", "0.15 / 0.49", "0.40 / 0.72"),
    ("GraphSAGE", "sage, remainder", "0.45 / 0.50", "0.96 / 0.98"),
    ("TransformerConv", "attention, remainder", "0.17 / 0.51", "0.95 / 0.98"),
    ("Addition Q", "attention, addition Q", "0.59", "0.99"),
    ("Addition QKV", "attention, addition QKV", "0.65", "1.00"),
    ("Fusion Q", "attention, fusion Q", "0.53", "0.98"),
    ("Fusion QKV", "attention, fusion QKV", "0.46", "0.99"),
]
_BOTH = ["bleu1", "groups syntax/tree_depth"]
SYNTAX = [
    *(
        Pair(f"{name}: {label}", own[side], "separation", f"{corpus}: {row}", _BOTH[: own[side].count("/") + 1])
        for side, (name, corpus) in enumerate([("WorldTree", "worldtree"), ("Mathematics", "math")])
        for label, row, *own in _SYNTAX
    ),
    Pair("WorldTree: Addition QKV, longer", "0.65", "separation", "worldtree: attention, addition QKV, longer", ["bleu1"]),
    Pair("Mathematics: Addition QKV, longer", "1.00", "separation", "math: attention, addition QKV, longer", ["bleu1"]),
    Pair("WorldTree: best model (ours: `graph-vae`)", "0.65", "separation", "graph-vae", ["bleu1"]),
]  # fmt: skip
TYPES = [
    Pair("T5 small, no type", "0.54", "conclusions", "none", ["without_type"]),
    Pair("T5 small, encoder prefix", "0.65", "conclusions", "encoder_prefix", ["with_type"]),
    Pair("T5 small, decoder prefix", "0.59", "conclusions", "decoder_prefix", ["with_type"]),
    Pair("T5 small, decoder suffix", "0.55", "conclusions", "decoder_suffix", ["without_type"]),
    Pair("T5 base, one vector (ours: T5 small)", "0.35", "conclusions", "t5-bottleneck", ["without_type"]),
]  # fmt: skip
CLUSTERS = [
    Pair(f"{role}, {label}", published, "role_clusters", f"{role}: {row}", ["knn", "bayes", "svm"])
    for role, figures in {
        "ARG0": ("0.972 / 0.934 / 0.970", "0.938 / 0.958 / 0.972", "0.979 / 0.978 / 0.980"),
        "V": ("0.911 / 0.865 / 0.902", "0.869 / 0.873 / 0.905", "0.922 / 0.903 / 0.910"),
        "ARG1": ("0.934 / 0.904 / 0.951", "0.914 / 0.922 / 0.953", "0.954 / 0.957 / 0.959"),
    }.items()
    for (label, row), published in zip(
        {"no flow": "base", "unsupervised flow": "inn", "supervised flow": "augmented"}.items(),
        figures,
        strict=True,
    )
]
_SCORES = ("z_diff", "mig", "modularity", "explicitness", "disentanglement", "completeness")
ROLES = [
    Pair(form, published, "dsr_forms", form, _SCORES)
    for form, published in {
        "unsupervised": "0.645 / 0.023 / 0.724 / 0.501 / 0.058 / 0.039",
        "supervised": "0.673 / 0.012 / 0.766 / 0.500 / 0.040 / 0.027",
        "conditional": "0.669 / 0.006 / 0.750 / 0.501 / 0.049 / 0.032",
    }.items()
]


def text() -> str:
    return f"""{GENERATED}

# Comparison with published figures

The tutorial *Formal Semantic Controls over Language Models* (Carvalho, Zhang and Freitas 2024) reprints six
tables from its authors' papers. This page sets our figures beside them. Our models are smaller and train
for minutes. They match or exceed many published figures, but fall behind with LlaMaVAE, on much of the
mathematics data, and on some classification and disentanglement scores.

Unless stated otherwise, a figure is `bleu1`: the share of words that the output gets right, in any order.
Higher is better. Steps and Minutes describe our training run, and "bf16" marks a faster
[machine](index.md) with bfloat16 units. Small differences mean nothing, because the
[methods differ](#method).

## 1. Reconstruction and definitions (LlaMaVAE)

`reconstruction.py` scores 256 test sentences of WorldTree, a corpus of science facts. Our first figure
samples the latent and the tokens, as the papers do. Our second uses greedy decoding. Beta is the weight of
the KL loss.

{compared(RECONSTRUCTION)}

After two minutes, neither Optimus nor LlaMaVAE has finished an epoch, so those rows cannot rank the betas.
Their two minutes include compiling, unlike those of the last five rows.
Optimus passes its published figure after 30 minutes. LlaMaVAE is still behind after 10 minutes, with a
Llama of 135M parameters instead of 7B.

We use the published split, minus 405 training sentences for validation. Our latent has 128 numbers instead
of 768, and the models are scaled down as on the [leaderboard](leaderboard.md). Our beta-VAE uses pretrained
networks, and the published one uses LSTMs. We did not run the WordNet, Wikipedia or Wiktionary corpora.

`definitions.py` generates a definition from a word's vector (Sense-BLEU), and predicts the vector from a
definition (reverse dictionary).

{compared(DEFINITIONS)}

Both Sense-BLEU scores are near chance. We use 8,000 WordNet entries, MiniLM vectors and one epoch of
`pooled-vae`. The paper uses CODWOE, Electra vectors and a 7B decoder. The cosines are therefore not
comparable, and the ranks only roughly so.

## 2. Discrete codes (T5VQVAE)

The scripts are `discrete_codes.py`, `conclusions.py` and `mathematics.py`. Smoothness measures how directly
an interpolation moves between two sentences. The five mathematics figures are for the test splits
{", ".join(f"`{name}`" for name in SPLITS)}.

{compared(CODES)}

We are clearly behind only on `var`, whose variable names never occur in training. The published mathematics
splits are not public, so we [generate our own](../reference/corpora.md), which may differ in difficulty. Our
model is t5-small with LoRA and [two additions](../guides/codes.md). The published smoothness was measured
with T5 base and word2vec, on training sentences.

## 3. Syntax and meaning

`separation.py` scores 256 test sentences, from WorldTree or from our `eval` split of mathematics. A second
figure is the accuracy of predicting a parse tree's depth from the syntax part of the latent. The Addition
and Fusion rows use the TransformerConv encoder, and change how the latent enters the decoder's attention.

{compared(SYNTAX)}

We are behind on most mathematics rows, and on three of WorldTree's four short Addition and Fusion rows.
With longer training, Addition QKV passes its published figure on WorldTree, but not on mathematics.

We use two layers each of a frozen BERT and of distilgpt2, and a latent of 192 numbers instead of 768. The six
encoder rows (Multi-task LSTM to TransformerConv) and `graph-vae` pass the latent to the decoder through our
[`remainder` injection](../reference/backbones.md). The paper's encoder rows use a memory slot instead.

## 4. Inference types

`conclusions.py` generates a conclusion from two premises, for EntailmentBank's 134 test steps. The rows
differ in where the type of inference is written.

{compared(TYPES)}

After two epochs of t5-small with LoRA, we are level or ahead in every row. Our figures are uncertain by about
0.045, so they cannot confirm the published advantage of the encoder prefix. The published types are not
public, so ours are model-labelled. We did not run the paper's larger models.

## 5. Role clusters

`role_clusters.py` predicts from the latent which of four words fills a semantic role: the agent (ARG0), the
verb (V) or the thing acted on (ARG1). A [flow](../guides/flows.md) is an invertible network that reshapes
the latent space. The figures are the accuracies of k nearest neighbours, naive Bayes and an SVM.

{compared(CLUSTERS)}

We are behind mainly on ARG0, and with k nearest neighbours when there is no supervised flow. With that
flow, we are less than 2 points behind at worst. We use `pooled-vae` instead of Optimus, score only real test
sentences, and weight the four words equally. Some words are rare, so
[our confidence intervals](flows.md) are wide.

## 6. Definition roles

`dsr_forms.py` computes six [disentanglement scores](../reference/metrics.md) on WordNet definitions:
{", ".join(f"`{name}`" for name in _SCORES)}.

{compared(ROLES)}

We are behind on `z_diff` and `modularity`, but neither is easy to compare. `z_diff` depends on the number of
factors, and chance is 0.14 for our 7. Random latents can score anything on `modularity`. The other four
published scores are close to those of random latents.

We use 5,000 definitions with model-labelled roles, our own factors, and a frozen BERT with an LSTM decoder
instead of Optimus. We omit z-min-var and informativeness, which the paper defines in the opposite direction.

## Method

The published figures have no error bars, and we have not checked the tutorial's tables against the papers.
Each of our figures comes from one run with seed 0 on 2 CPU cores.

- **Decoding.** The papers sample both the latent and the tokens, which lowers a score. We decode greedily
  from the mean latent, unless stated otherwise.
- **Checkpoint.** The papers choose the best checkpoint by test loss, which raises a score. We score the last
  one, and choose settings on a validation split.
- **Training.** The papers train all weights for about 30 epochs. We mostly train LoRA adapters and new layers.
- **Other scores.** We omit BLEURT, sentence cosine and perplexity.

We read the published protocol from the code of the second and third papers, and assume it for the others.

```sh
python experiments/reconstruction.py --rows "worldtree: aae"
python experiments/reconstruction.py --scale pod --mesh data=4,fsdp=16
python experiments/pages.py  # rewrites this page
```

Each script resumes from its checkpoints in `runs/`, and skips the rows that are already in its file in
`experiments/results/`. Use `--result` to write a new file.

`--scale pod` trains models of the papers' sizes for 30 epochs in batches of 256, with our data and scoring,
and writes `NAME-pod.json`. Start it on [every host](../guides/pods.md), with `--runs` on a shared disk. It has
never run on a TPU pod. A test only compiles each script's first model for 8 CPU devices.
"""
