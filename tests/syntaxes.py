"""Small models with a syntax group, and sentences whose form and content vary apart."""

import itertools

from lvae_jax.data.corpora.grammar import FACTORS, realize

_VARIED = {"subject": 3, "object": 2, "negation": 2, "question": 2}
_FIRST = {name: values[0] for name, values in FACTORS.items()}
EXAMPLES = [
    realize(_FIRST | dict(zip(_VARIED, values, strict=True)))
    for values in itertools.product(*(FACTORS[name][:count] for name, count in _VARIED.items()))
]
TEXTS, TREES = [x.text for x in EXAMPLES], [x.annotations["tree"] for x in EXAMPLES]


def small_split(recipe, **changes):
    """As `small_config`."""
    return recipe(encoder="tiny", decoder="tiny", latent_size=12).with_settings(
        {
            **({"syntax": changes.pop("syntax")} if "syntax" in changes else {}),
            "max_length": 14,
            "encoder.layers": 1,
            "decoder.layers": 1,
            "decoder.lora_targets": "up",
            "injections.remainder.gates": 32,
            "syntax.space.size": 8,
            "syntax.width": 16,
            "syntax.max_nodes": 24,
            "training.steps": 200,
            "training.batch_size": 12,
            "training.buckets": 1,
            "training.learning_rate": 0.02,
            "training.precision": "float32",
            **{key.replace("__", "."): value for key, value in changes.items()},
        }
    )
