"""For maintainers: replaces a model that the package includes.

    python scripts/ship_model.py (english | explanations) [OPTION...]

Runs the script of that name in experiments/, which takes the options and reuses a finished run.
The trained weights are written into lvae_jax/runtime/storage/models, and that copy is scored. The
card of `explanations` is written too.
"""

import importlib
import sys
from pathlib import Path

import lvae_jax as lvae
from lvae_jax.runtime.storage.load import ADAPTERS, SHIPPED, SHIPPED_NAMES, write_shipped
from lvae_jax.runtime.trained_model import runner_of

CARD = """\
---
library_name: lvae_jax
license: apache-2.0
language: en
tags: [autoencoder, sentence-embeddings, jax]
base_model: [distilbert/distilgpt2, google-bert/bert-base-cased]
---

# explanations

A sentence autoencoder of short school-science facts, for trying interpolation, edits and probes without training.
It is the `ordered` recipe of lvae_jax, made by `experiments/explanations.py`.

```python
import lvae_jax as lvae

model = lvae.load("explanations")
print(lvae.probes.interpolate(model, "animals require food", "plants need sunlight").sentences)
```

## Parts and data

Its {megabytes:.1f} MB hold our own layers, in float16. They read the first two layers of bert-base-cased (Devlin et al. 2019) and of
distilgpt2 (Sanh et al. 2019). Both are under Apache-2.0, and are downloaded on first use, about 800 MB in all.

It learned for {steps:,} steps, with seed 0, from the training split of `{corpus}`: facts from WorldTree (Jansen et al. 2018),
extended and released under Apache-2.0 with EntailmentBank (Dalvi et al. 2021). These weights are under Apache-2.0 too.

## Scores

At the last step, on {examples} held-out facts: `bleu1` {bleu1:.3f}, and {exact_match:.1%} word for word. Of {edits} edits that give a
model-labelled role another sentence's phrase, {success:.1%} come out as asked.

## Limits

- It knows plain English statements, mostly in lower case and with no full stop. Past about 20 tokens, a sentence's end is often lost.
- What it decodes is not knowledge. Points between sentences, and draws from its prior, are often false or make no sense.
- A vector spells out its sentence. Do not treat it as anonymous.
"""


def ship(name: str, model: lvae.Model) -> int:
    """Returns the size of the weights' file, in bytes."""
    (folder := SHIPPED / name).mkdir(parents=True, exist_ok=True)
    write_shipped(folder, runner_of(model).spec, runner_of(model).weights)
    return (folder / ADAPTERS).stat().st_size


def explanations_card(row: dict, corpus: str) -> str:
    return CARD.format(
        **row["test"],
        corpus=corpus,
        megabytes=row["bytes"] / 1e6,
        steps=row["training"]["steps"],
        edits=row["edits"]["of"],
        success=row["edits"]["value"],
    )


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in SHIPPED_NAMES:
        sys.exit(f"usage: {sys.argv[0]} ({' | '.join(SHIPPED_NAMES)}) [OPTION...]")
    sys.path.insert(0, str(Path(__file__).parents[1] / "experiments"))
    experiment = importlib.import_module(name := sys.argv.pop(1))
    row = experiment.main(ship)
    if name == "explanations":
        (SHIPPED / name / "README.md").write_text(explanations_card(row, experiment.CORPUS))


if __name__ == "__main__":
    main()
