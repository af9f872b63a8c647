"""The leaderboard as a page and a plot."""

import statistics
from pathlib import Path

from matplotlib.figure import Figure
from tables import GENERATED, at, recorded, table

PLOT = "rate_distortion.png"
BASELINE = "nearest sentence"
COLUMNS = {
    "`bleu1`": ("scores bleu1", ".3f"),
    "Exact": ("scores exact_match", ".1%"),
    "Rate": ("scores kl", ".1f"),
    "Samples": ("samples forward", ".2f"),
    "Reverse": ("samples reverse", ".2f"),
    "Smoothness": ("paths smoothness", ".2f"),
    "Middle": ("paths middle", ".2f"),
    "MIG": ("factors mig", ".3f"),
    "DCI": ("factors disentanglement", ".2f"),
    "Edits": ("edits", ".0%"),
    "Steps": ("training steps", ".0f"),
    "Speed": ("sentences_per_second", ".0f"),
}


def by_recipe() -> dict[str, list[dict]]:
    """Each one's seeds, and the best at reconstruction first."""
    found = {}
    for name, row in recorded("leaderboard").items():
        if "scores" in row:
            found.setdefault(name.partition(":")[0], []).append(row)
    return dict(sorted(found.items(), key=lambda x: -statistics.mean(values(x[1], "scores bleu1"))))


def values(rows: list[dict], path: str) -> list[float]:
    found = [at(row, path) for row in rows if path.split()[0] in row]
    return [x for x in found if x is not None]


def cell(rows: list[dict], path: str, form: str) -> str:
    if not (found := values(rows, path)):
        return ""
    spread = f" ± {statistics.stdev(found):{form}}" if len(found) > 1 else ""
    return f"{statistics.mean(found):{form}}{spread}"


def plot(path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, (name, rows) in enumerate(x for x in by_recipe().items() if x[0] != BASELINE):
        rates = values(rows, "scores kl")
        distortions = [-row["scores"]["elbo"] - row["scores"]["kl"] for row in rows]
        axes.scatter(rates, distortions, label=name, marker="osD^vP"[number % 6])
    axes.set_xscale("symlog", linthresh=10)
    axes.set(xlim=-1, ylim=0, xlabel="Rate: KL, in nats a sentence")
    axes.set_ylabel("Distortion: -log p(x | drawn z), in nats")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def text() -> str:
    found = by_recipe()
    rows = [
        [name if name == BASELINE else f"`{name}`", *(cell(own, *x) for x in COLUMNS.values())]
        for name, own in found.items()
    ]
    noise = cell(found["default"], "from_standard_normal forward", ".2f")
    return f"""{GENERATED}

# Leaderboard

```sh
python experiments/leaderboard.py
```

Each recipe has a latent of 128 numbers and 2 minutes on WorldTree, compiling included, on [2 cores](results.md) of an {recorded("leaderboard")["machine"]["processor"]}.
Its last step is scored on 256 test sentences. A ± is the standard deviation of three seeds; other rows have one. The
[result file](../experiments/results/leaderboard.json) has the configs and the intervals over sentences.

{table(["Recipe", *COLUMNS], rows)}

![Distortion against rate, with a point for each run]({PLOT})

- At one rate, `default`'s ordered code leaves far less distortion than `pooled-vae`, and its edits follow from that. It pays with less fluent
  points between sentences and less disentanglement.
- Only the three recipes with the `remainder` injection beat copying the nearest training sentence.
- `bowman` and `della` have all but collapsed. They repeat a few commonplace sentences, which is why Samples must be read with Reverse.
- Of the small LSTMs, `dae` reconstructs best and has the worst samples: nothing holds its latents to the prior.
- `optimus` and `langvae` have had a fraction of an epoch, and do not yet make good use of their rate.

## Method

| Column | Is | Better |
| --- | --- | --- |
| `bleu1`, Exact | of greedy [reconstructions](evaluation.md) | higher |
| Rate | the KL, in nats a sentence. For the baseline, the log of the number of training sentences | |
| Samples | nats a word of 256 samples, under trigrams of the training text. For the baseline, of real test sentences | near the baseline |
| Reverse | nats a word of real text under trigrams of those samples, which punishes a lack of variety | lower |
| Smoothness | of 32 [paths](probes.md#interpolation) of 7 points, with all words equally far apart. A path that jumps once scores 1 | higher |
| Middle | nats a word of those paths' midpoints | near the baseline's Samples |
| MIG, DCI | two [scores of disentanglement](metrics.md), of 1,000 sentences against their roles' contents | higher |
| Edits | of 48 [edits of a role](editing.md#how-well-it-works), by the model's own method in one round, those that are exactly as asked | higher |
| Steps | of training, in the budget | |
| Speed | sentences a second, encoded and decoded | higher |

Pretrained encoders are cut to 2 layers, GPT-2 is distilgpt2, and a decoder that learns is cut to 2 layers too. All of these use the sampled softmax.
LSTMs have 160 cells. `optimus` gets the learning rates of `della`, and no other recipe is tuned for this budget. The encoder's
first pass over the text, where it is frozen, is not counted.

Two minutes favour what learns fast, so this says what to use on a small machine, and not which method wins on a pod. `default` samples
[near its latents' mean](training.md#the-default-recipe), and the others from their whole prior; from N(0, I), it scores {noise}.
Recipes that need labels or trees, or that have no single vector, are on their own pages. The other priors and baselines
are [compared on Yelp](spaces.md#results).
"""
