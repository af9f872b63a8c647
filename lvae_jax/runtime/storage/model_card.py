"""The README of a model folder, in the form of the Hugging Face Hub's model cards."""

import json
import re
from collections.abc import Mapping
from typing import Any

from lvae_jax.models.config import (
    Config,
    FeatureConfig,
    FlowConfig,
    SamplerConfig,
    SequenceConfig,
    StackedConfig,
    TaskConfig,
)
from lvae_jax.models.heads.pairs import Joint, PairHead
from lvae_jax.models.losses.flow_targets import Definitions
from lvae_jax.models.spec import ModelSpec

_SCORES = (
    "bleu",
    "bleu1",
    "exact_match",
    "nll",
    "kl",
    "active_units",
    "code_usage",
    "bits_per_sentence",
    "spearman",
    "accuracy",
    "triplet_accuracy",
)
_WARNING = "\nDecoded text can be wrong, or repeat the training text."
_SPLITS = {"validation": "held-out validation sentences", "seen": "sentences that it trained on"}

_TEXT = """\
---
library_name: lvae_jax
tags: [{tag}, sentence-embeddings, jax]
base_model: {bases}
---

# {title}

{purpose}

```python
import lvae_jax as lvae

model = lvae.load("PATH-OR-HUB-ID")
print({example})
```

## Parts

{parts}

The backbones' own licences apply to them, and to weights that were trained from them.{warning}
`model.json` holds every setting.
{scores}"""


def model_card(spec: ModelSpec, scores: Mapping[str, Any]) -> str:
    if spec.base:
        own, spec = _over(spec), spec.base
    elif isinstance(spec.config, SequenceConfig):
        own = _sequence(spec)
    elif isinstance(spec.config, FeatureConfig):
        own = _features(spec)
    else:
        own = _autoencoder(spec) if isinstance(spec.config, Config) else _encoder(spec)
    parts = [*map(spec.describe, spec.config.sides), *own.pop("parts")]
    return _TEXT.format(
        **own,
        bases=json.dumps(sorted({x.name for x in spec.backbones.values() if x.revision})),
        parts="\n".join("    " + re.sub(r"\s", " ", part) for part in parts),  # as code: no markup
        scores=_scores(scores),
    )


def _autoencoder(spec: ModelSpec[Config]) -> dict[str, Any]:
    config, size = spec.config, spec.module.abstract.bottleneck.size
    return {
        "tag": "autoencoder",
        "title": "A sentence autoencoder",
        "purpose": f"It encodes a sentence of up to {spec.max_length('decoder')} tokens as "
        f"{size} numbers, and decodes such vectors to text.",
        "example": 'model.decode(model.encode(["a sentence to try"]))',
        "warning": _WARNING,
        "parts": [
            f"bottleneck: {config.bottleneck.kind}",
            f"syntax: {config.syntax.kind}",
            f"injections: {', '.join(part.kind for part in config.injections)}",
        ],
    }


def _over(spec: ModelSpec[StackedConfig]) -> dict[str, Any]:
    own, config = _autoencoder(spec.autoencoder), spec.config
    if isinstance(config, SamplerConfig):
        attributes = ", ".join(config.attributes.columns) or "none"
        own["parts"] += [f"sampler: {config.sampler.kind}", f"attributes: {attributes}"]
        return own | {"example": "model.sample(3)"}
    assert isinstance(config, FlowConfig)
    own["parts"].append(f"flow: {config.flow.blocks} couplings, trained for {config.target.kind}")
    if isinstance(config.target, Definitions):
        own["title"], own["example"] = "A definition model", 'model.lookup("a young dog")'
        own["purpose"] = "It defines a word, and finds the words that fit a definition."
    return own


def _sequence(spec: ModelSpec[SequenceConfig]) -> dict[str, Any]:
    task = spec.config.task
    own = {
        "warning": _WARNING,
        "parts": [f"bottleneck: {spec.config.bottleneck.kind}", f"type: {task.type_as}"],
    }
    if task.source == "text":
        return own | {
            "tag": "autoencoder",
            "title": "A sentence autoencoder",
            "purpose": f"It reconstructs sentences of up to {spec.config.max_length} tokens.",
            "example": 'model.reconstruct(["a sentence to try"])',
        }
    return own | {
        "tag": "text-generation",
        "title": "An inference model",
        "purpose": "It writes a conclusion from premises, which need not follow from them.",
        "example": f"model.infer({json.dumps(['a premise', 'another one'][: task.premises])})",
    }


def _features(spec: ModelSpec[FeatureConfig]) -> dict[str, Any]:
    return {
        "tag": "text-generation",
        "title": "A language model with codebook features",
        "purpose": "Its layers pass on sums of codes, which can be listed and switched on.",
        "example": "model.sample(3)",
        "warning": _WARNING,
        "parts": [f"codebooks: {', '.join(spec.module.abstract.sites)}"],
    }


def _encoder(spec: ModelSpec[TaskConfig]) -> dict[str, Any]:
    head = spec.config.head
    method = "classify" if isinstance(head, PairHead) and head.labels else "similarity"
    return {
        "tag": "sentence-similarity",
        "title": "A cross-encoder" if isinstance(head, Joint) else "A sentence encoder",
        "purpose": f"It compares sentences of up to {spec.max_length('encoder')} tokens.",
        "example": f'model.{method}("a sentence to try", "another one")',
        "warning": "",
        "parts": [f"head: {head.kind}"],
    }


def _scores(record: Mapping[str, Any]) -> str:
    shown = {name: record[name] for name in _SCORES if isinstance(record.get(name), int | float)}
    if not shown or record["split"] not in _SPLITS:
        return ""
    rows = "".join(f"| `{name}` | {value:.4g} |\n" for name, value in shown.items())
    return (
        f"\n## Scores\n\nAt its last validation, on a sample of {_SPLITS[record['split']]}:\n\n"
        f"| Score | Value |\n| --- | --- |\n{rows}"
    )
