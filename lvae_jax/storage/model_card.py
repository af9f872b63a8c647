"""The README of a model folder, in the form of the Hugging Face Hub's model cards."""

import json
import re
from collections.abc import Mapping
from typing import Any

from lvae_jax.model.blueprint import SIDES, Blueprint

CARD = "README.md"

_SCORES = ("bleu", "bleu1", "exact_match", "nll", "kl", "active_units")
_SPLITS = {"validation": "held-out validation sentences", "seen": "sentences that it trained on"}

_TEXT = """\
---
library_name: lvae_jax
tags: [autoencoder, sentence-embeddings, jax]
base_model: {bases}
---

# A sentence autoencoder

It encodes a sentence of up to {tokens} tokens as {size} numbers, and decodes such vectors to text.

```python
import lvae_jax as lvae

model = lvae.load("PATH-OR-HUB-ID")
print(model.decode(model.encode(["a sentence to try"])))
```

## Parts

{parts}

The backbones' own licences apply to them, and to weights that were trained from them. Decoded text
can be wrong, or repeat the training text. `model.json` holds every setting.
{scores}"""


def model_card(blueprint: Blueprint, scores: Mapping[str, Any]) -> str:
    config = blueprint.config
    parts = [
        *map(blueprint.describe, SIDES),
        f"bottleneck: {config.bottleneck.kind}",
        f"injections: {', '.join(part.kind for part in config.injections)}",
    ]
    return _TEXT.format(
        bases=json.dumps(sorted({x.name for x in blueprint.backbones.values() if x.revision})),
        tokens=blueprint.max_length("decoder"),
        size=blueprint.skeleton.abstract.bottleneck.size,
        parts="\n".join("    " + re.sub(r"\s", " ", part) for part in parts),  # as code: no markup
        scores=_scores(scores),
    )


def _scores(record: Mapping[str, Any]) -> str:
    shown = {name: record[name] for name in _SCORES if isinstance(record.get(name), int | float)}
    if not shown or record["split"] not in _SPLITS:
        return ""
    rows = "".join(f"| `{name}` | {value:.4g} |\n" for name, value in shown.items())
    return (
        f"\n## Scores\n\nAt its last validation, on a sample of {_SPLITS[record['split']]}:\n\n"
        f"| Score | Value |\n| --- | --- |\n{rows}"
    )
