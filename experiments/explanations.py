"""Makes `explanations`, the model in the package, and scores it as users get it.

    python experiments/explanations.py

Trains `default` on EntailmentBank's facts, which are under Apache-2.0. Writes the adapters and their
card into lvae_jax/runtime/storage/models, and results/explanations.json.
"""

import argparse
from pathlib import Path

import numpy as np
from recording import Record, options_of, share, shuffled, trained

import lvae_jax as lvae
from lvae_jax.data.example import Example
from lvae_jax.data.sources import read_texts
from lvae_jax.probes.suite.edits import attempt_edits, draw_role_changes, is_correct_edit
from lvae_jax.runtime.annotators.examples import label_roles
from lvae_jax.runtime.storage.load import ADAPTERS, SHIPPED, write_shipped
from lvae_jax.runtime.trained_model import runner_of

NAME, CORPUS, EDITS = "explanations", "entailmentbank-facts", 200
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
It is the `default` recipe of lvae_jax, made by `experiments/explanations.py`.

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


def scores(model, training: dict) -> dict:
    texts = shuffled(read_texts(f"{CORPUS}:test"))
    labelled = [Example(x, {"roles": y}) for x, y in zip(texts, label_roles(texts), strict=True)]
    changes = draw_role_changes(labelled, EDITS, np.random.default_rng(0))
    edits = zip(changes, attempt_edits(model, changes, label_roles, rounds=1), strict=True)
    return {
        "test": lvae.evaluate(model, texts),
        "edits": share([x is not None and is_correct_edit(change, x.text) for change, x in edits]),
        "bytes": (SHIPPED / NAME / ADAPTERS).stat().st_size,
        "training": training,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    options = options_of(parser, NAME, Path("runs/shipped"))
    model, training = trained(lvae.recipes.ordered(), None, CORPUS, options.runs)
    (folder := SHIPPED / NAME).mkdir(parents=True, exist_ok=True)
    write_shipped(folder, runner_of(model).spec, runner_of(model).weights)
    record = Record(options.result)
    record.rows.pop(NAME, None)  # the scores must be those of the weights just written
    record.add(NAME, lambda: scores(lvae.load(NAME), training))
    row = record.rows[NAME]
    facts = {"megabytes": row["bytes"] / 1e6, "steps": training["steps"], "corpus": CORPUS}
    facts |= {"edits": row["edits"]["of"], "success": row["edits"]["value"]}
    (folder / "README.md").write_text(CARD.format(**row["test"], **facts))


if __name__ == "__main__":
    main()
