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
    header = ("", "Published", "Ours", "Steps", "Minutes", "Machine")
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
    Pair("Optimus; our `pooled-vae`", "0.68", "discrete_codes", "gaussian", ["test bleu1"]),
    Pair("Smoothness, T5VQVAE", "0.65", "discrete_codes", "t5vqvae: stepwise", ["smoothness"]),
    Pair("Smoothness, Optimus; our `pooled-vae`", "0.21", "discrete_codes", "gaussian: linear", ["smoothness"]),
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
    ("that, addition Q", "attention, addition Q", "0.59", "0.99"),
    ("that, addition QKV", "attention, addition QKV", "0.65", "1.00"),
    ("that, fusion Q", "attention, fusion Q", "0.53", "0.98"),
    ("that, fusion QKV", "attention, fusion QKV", "0.46", "0.99"),
]
_BOTH = ["bleu1", "groups syntax/tree_depth"]
SYNTAX = [
    *(
        Pair(f"{name}: {label}", own[side], "separation", f"{corpus}: {row}", _BOTH[: own[side].count("/") + 1])
        for side, (name, corpus) in enumerate([("WorldTree", "worldtree"), ("Mathematics", "math")])
        for label, row, *own in _SYNTAX
    ),
    Pair("WorldTree: addition QKV, longer", "0.65", "separation", "worldtree: attention, addition QKV, longer", ["bleu1"]),
    Pair("Mathematics: addition QKV, longer", "1.00", "separation", "math: attention, addition QKV, longer", ["bleu1"]),
    Pair("WorldTree: their best; our `graph-vae`", "0.65", "separation", "graph-vae", ["bleu1"]),
]  # fmt: skip
TYPES = [
    Pair("T5 small, no type", "0.54", "conclusions", "none", ["without_type"]),
    Pair("T5 small, encoder prefix", "0.65", "conclusions", "encoder_prefix", ["with_type"]),
    Pair("T5 small, decoder prefix", "0.59", "conclusions", "decoder_prefix", ["with_type"]),
    Pair("T5 small, decoder suffix", "0.55", "conclusions", "decoder_suffix", ["without_type"]),
    Pair("T5 base with one vector; our T5 small", "0.35", "conclusions", "t5-bottleneck", ["without_type"]),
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

# Beside the published figures

The tutorial reprints six tables from its authors' papers. Its figures have no error bars, and we have not checked them against the papers.
Ours are of one run each, with seed 0, on 2 cores of an AMD EPYC or an Intel Xeon; "bf16" marks one with bfloat16 units, which takes more steps a minute. Each result file in
[experiments/results](../experiments/results) has the config, the machine and the intervals. Unless a row says otherwise, a figure is `bleu1`.

| | Published | Ours |
| --- | --- | --- |
| "BLEU" | per-sentence BLEU-1, with the latent and the tokens both drawn | the same measure, of greedy decoding from the mean |
| Checkpoint | the best by test loss | the last; settings are chosen on a validation split |
| Training | about 30 epochs, of all weights | minutes, of LoRA and new layers |
| BLEURT, cosine, perplexity | given | left out: the first two need further models, and the third is only the exponent of the loss |

The published protocol is read from the code of the second and third papers, and assumed for the rest. Drawing lowers a score and
picking by test loss raises it, so no small difference below means anything.

## Running them

```sh
python experiments/reconstruction.py --rows "worldtree: aae"
python experiments/reconstruction.py --scale pod --mesh data=4,fsdp=16
python experiments/pages.py
```

Each script saves checkpoints under `runs/`, resumes them, and skips the rows that its result file has; `--result` names a new one.
`--scale pod` takes the papers' backbones and latent sizes, for 30 epochs in batches of 256, and writes `NAME-pod.json`. Its data and scoring stay ours.
Start it on [every host](pods.md#several-hosts), with `--runs` on a shared disk. No pod has run these: a test compiles the step of each
script's first model, or of a flow's base, for a mesh of 8 CPU devices.

## 1. Reconstruction and definitions (LlaMaVAE)

`reconstruction.py`, on 256 WorldTree test sentences. Ours are two figures: with latent and tokens drawn, as published, then greedy.

{compared(RECONSTRUCTION)}

- **Data.** The same split, less 405 training sentences for validation. WordNet is run only on a pod, and we have neither the Wikipedia nor the Wiktionary corpus.
- **Size.** The [leaderboard's](leaderboard.md) budget, with a latent of 128 for 768. Our beta-VAE has pretrained backbones, and theirs LSTMs.
- **Behind** with Optimus after 2 minutes, except at beta 1. After at most a third of an epoch it scores alike at every beta, so the limit is its training and not its KL:
  with 30 minutes, beta 0.1 passes its published figure.
- **Behind** with LlaMaVAE, whose Llama has 135M weights for their 7B. That frozen decoder keeps all 30 layers, so 2 minutes are a quarter of an epoch, and it
  has only begun to read the latent. The KL is 177 to 180 nats at every beta, so those four rows do not rank the betas. Five times the minutes close four fifths of
  the gap, and a sentence then costs 15 nats with its own latent and 74 with another's.
- `default` passes every published row in 2 minutes.

`definitions.py`, beside LlaMaVAE with Electra's vectors:

{compared(DEFINITIONS)}

- **Data.** 8,000 WordNet entries with MiniLM's vectors, for CODWOE with Electra's. So the cosines do not compare, and the rank does only roughly.
- **Size.** `pooled-vae` for one epoch under the flow, for a 7B decoder. Both sense-BLEUs are near chance.

## 2. Discrete codes (T5VQVAE)

`discrete_codes.py`, `conclusions.py` and `mathematics.py`. The five figures of mathematics are of the splits {", ".join(SPLITS)}.

{compared(CODES)}

- **Data.** The same WorldTree and EntailmentBank. The five sets of mathematics are [generated by us](data.md), since theirs are not public.
- **Size.** t5-small with LoRA and two [additions](codes.md). The published smoothness is of T5 base, with word2vec, on training sentences.
- **Behind** on `var` alone, whose variable names training never shows. The two sets need not be equally hard.

## 3. Syntax and meaning

`separation.py`, on 256 test sentences. A second figure is the accuracy of tree depth from the syntax group.

{compared(SYNTAX)}

- **Data.** The same WorldTree parses, and our `eval` set of mathematics.
- **Size.** Two layers each of a frozen BERT and of distilgpt2, with a latent of 192 for 768. The six encoders are compared under our `remainder` injection, for their memory slot.
- **Behind** on most of mathematics, and in three of WorldTree's four rows of addition and fusion, after less than half an epoch: every injection but `remainder` scores about what a plain memory slot does.
  With 8 times the steps their best model passes its published figure on WorldTree, and `graph-vae`, which adds `remainder`, passes it by more.
  On mathematics, 12 times the steps close two thirds of that model's gap.

## 4. Inference types

`conclusions.py`, on EntailmentBank's 134 test steps.

{compared(TYPES)}

- **Data.** The same steps. Their types are not public, so ours are model-labelled.
- **Size.** t5-small with LoRA. The larger models of their table are not run; a pod takes t5-base.
- **Level or ahead** in every row, after two epochs. Each of our figures is uncertain by about 0.045, so their lead of the encoder prefix does not show.

## 5. Role clusters

`role_clusters.py`. The accuracies of k nearest neighbours, naive Bayes and an SVM, at telling a role's four contents apart.

{compared(CLUSTERS)}

- **Data.** Our classifiers are scored on real test sentences alone, with equal weight for each content.
- **Size.** The base is `pooled-vae`, for Optimus.
- **Behind** mainly with k nearest neighbours before the supervised flow, and on ARG0. The rarest contents have few test sentences, so
  [our intervals](flows.md#results-on-worldtree) are wide. With the supervised flow, the gap is under 2 points.

## 6. Definition roles

`dsr_forms.py`, on WordNet. The figures are {", ".join(f"`{name}`" for name in _SCORES)}.

{compared(ROLES)}

- **Data.** 5,000 definitions with model-labelled roles, and factors of our own.
- **Size.** A frozen BERT and an LSTM decoder, for Optimus.
- **Protocol.** Their z-min-var and informativeness are better when lower, and [ours](metrics.md) when higher, so both are left out.
- **Behind** on `z_diff` and `modularity`. The first is an accuracy among the factors, so it depends on how many there are: chance is 0.14 for our 7.
  Random codes can score anything on the second. Their other four are near what random codes score.
"""
