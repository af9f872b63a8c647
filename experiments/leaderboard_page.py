"""The leaderboard as a page and a plot."""

from pathlib import Path

from matplotlib.figure import Figure
from tables import GENERATED, at, recorded, table

PLOT = "rate_distortion.png"
BASELINE = "nearest sentence"
MEANING = {
    "Similarity": ("meaning scores similarity", ".2f"),
    "Everyday": ("meaning scores exact/everyday", ".0%"),
    "News": ("meaning scores exact/news", ".0%"),
    **{
        name.title(): (f"meaning scores {name}", ".0%")
        for name in ("midpoints", "analogies", "forms", "noise", "samples")
    },
}
RECONSTRUCTION = {
    "`bleu1`": ("scores bleu1", ".3f"),
    "Exact": ("scores exact_match", ".1%"),
    "Rate": ("scores kl", ",.1f"),
    "Edits": ("edits", ".0%"),
    "Steps": ("training steps", ",.0f"),
    "Speed": ("speed", ",.0f"),
}
SPACE = {
    "Sample loss": ("samples forward", ".2f"),
    "Reverse loss": ("samples reverse", ".2f"),
    "Midpoint loss": ("paths middle", ".2f"),
    "Smoothness": ("paths smoothness", ".2f"),
    "MIG": ("factors mig", ".3f"),
    "DCI": ("factors disentanglement", ".2f"),
}


def by_recipe() -> dict[str, dict]:
    """The best at reconstruction first."""
    rows = recorded("leaderboard")
    found = {name: row for name, row in rows.items() if "scores" in row}
    found |= {name: found[name] | {"speed": x} for name, x in rows["speed"].items()}
    return dict(sorted(found.items(), key=lambda x: -at(x[1], "scores bleu1")))


def cell(row: dict, path: str, form: str) -> str:
    value = at(row, path) if path.split()[0] in row else None
    return "" if value is None else f"{value:{form}}"


def scores(columns: dict[str, tuple[str, str]]) -> str:
    rows = [
        [name if name == BASELINE else f"`{name}`", *(cell(row, *x) for x in columns.values())]
        for name, row in by_recipe().items()
    ]
    return table(["Recipe", *columns], [row for row in rows if any(row[1:])])


def plot(path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, (name, row) in enumerate(x for x in by_recipe().items() if x[0] != BASELINE):
        rate = at(row, "scores kl")
        axes.scatter(rate, -at(row, "scores elbo") - rate, label=name, marker="osD^vP"[number % 6])
    axes.set(xscale="log", xlabel="Rate: KL, in nats per sentence")
    axes.set_ylabel("Distortion: -log p(x | drawn z), in nats")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def text() -> str:
    found = by_recipe()
    noise = cell(found["default"], "from_standard_normal forward", ".2f")
    examples = at(found["default"], "scores examples")
    narrow, wide = (
        cell(found[x], "factors disentanglement random", ".2f") for x in ("default", "semantic")
    )
    return f"""{GENERATED}

# Leaderboard

This page compares [recipes](../guides/concepts.md) after ten minutes' worth of training on WorldTree, a corpus
of science facts. `semantic` leads on most scores, and is the only recipe that works on sentences from outside
that corpus. `default` reconstructs and edits science facts well, with a vector one eighth the size.

The models are [scaled down](#method), and each row is one run. The tables show what learns quickly on a CPU,
and not which method is best when fully trained.

## Reconstruction and editing

{scores(RECONSTRUCTION)}

- **`bleu1`** is the share of words that a reconstruction gets right, in any order. **Exact** is the share of
  sentences reconstructed word for word. The baseline "nearest sentence" copies the most similar training
  sentence.
- **Rate** is the KL divergence in nats per sentence, which limits how much information the vector carries.
  For the baseline, it is the log of the number of training sentences.
- **Edits** is the share of 48 [role edits](../guides/editing.md) that are exactly right after one round.
  The method for `default` amounts to encoding the edited sentence, so its task is easier than the others'.
- **Steps** counts training steps. **Speed** is sentences encoded and decoded per second.

`semantic` and `default` store a copy of the tokens in their vectors, which explains their lead here. The plot
shows the cost in rate. Distortion is the reconstruction loss, so the lower left corner is best. `vmf-vae` and
`dg-vae` have more distortion than `bowman` at a higher rate, so these settings do not suit them.

![Distortion against rate, with a point for each recipe](../images/{PLOT})

## Meaning scores

These [scores](../reference/meaning.md) use everyday and news sentences, unlike any in the training text.
Similarity is a correlation with human ratings. The other columns are the shares of cases that pass, and
Everyday and News measure exact reconstruction, including the capitals and full stops that WorldTree lacks. Higher
is better.

{scores(MEANING)}

`semantic` owes its similarity to its pretrained sentence encoder. It fails Forms because it learns grammatical
changes only from sentences with a capital and a full stop. The ready-made
[`english`](english.md#meaning-scores) is the same recipe, trained for hours on varied text.

## Samples, paths and disentanglement

{scores(SPACE)}

- **Sample loss** is the loss of 256 sampled sentences, in nats per word, under a trigram model of the training
  text. The baseline's row scores real sentences, and closer to it is better.
- **Reverse loss** is the loss of real text under a trigram model of the samples. Lower is better, and
  repetitive samples score badly.
- **Midpoint loss** is the sample loss for the midpoints of 32 interpolations, each of 7 points.
- **Smoothness** measures how directly those interpolations move from one sentence to the other. All words
  count as equally far apart. Higher is better, but a single jump also scores 1.
- **MIG** and **DCI** are [disentanglement scores](../reference/metrics.md), computed on 1,000 sentences
  against the words in their semantic roles. Higher is better, and no recipe does well. Random vectors have a DCI
  of {narrow} with 128 numbers, and of {wide} with the 1,024 of `semantic`.

`bowman` almost ignores its latent. It repeats common sentences, so its sample loss is low and its reverse loss
is high. `default` samples near the mean of its training vectors, and `semantic` from a fitted mixture. With
vectors from N(0, I), the sample loss of `default` is {noise}.

## Method

```sh
python experiments/leaderboard.py
```

The script times each recipe's steps for 20 seconds, excluding compilation and the preparation of the data. It
then trains for as many steps as would fill ten minutes. We timed one core of an AMD EPYC (Zen 5) in bfloat16,
with Python's default allocator. The [allocator setting](../guides/benchmarking.md#speed-up-a-python-program-on-a-cpu)
of `lvae train` shortens the same steps to between 4 and 9 minutes, and helps the LSTMs most.

The latent has 128 numbers, or 1,024 in `semantic`. Trainable decoders keep 2 layers, and so do pretrained
encoders other than that of `semantic`. distilgpt2 replaces GPT-2, and trains with a sampled softmax. LSTMs have
160 cells. `optimus` uses the learning rates of `della`, and no other recipe was tuned for this budget.

We score the last checkpoint. Reconstruction uses 256 test sentences, reduced to {examples:.0f} by
[skipping any that may be in the training text](../reference/evaluation.md#evaluating-on-the-training-data).
Midpoints and Samples use 50 cases, and Noise uses 30, so those scores are uncertain by up to 14 and 18 points.
Sentences of more than 40 tokens are truncated. `experiments/results/leaderboard.json` has the configs and the
intervals of the trigram losses, edits and disentanglement scores.

Other priors and baselines are [compared on Yelp reviews](spaces.md).
"""
