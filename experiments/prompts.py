"""Several conclusions for one pair of premises, with a latent and without; and AdaVAE's adapters.

    python experiments/prompts.py [--rows NAME...] [--split validation]

Writes results/prompts.json. Each network is the first two layers of distilgpt2.
"""

import functools
from pathlib import Path

from recording import folder_for, mean, run_rows, shuffled, trained

import lvae_jax as lvae
from lvae_jax.metrics import bleu1

STEPS, PROMPTS, EACH = 150, 64, 4
SHORT = {"encoder.layers": 2, "decoder.layers": 2, "training.batch_size": 16, "training.buckets": 1}
CONDITIONAL = {"transformer-cvae": lvae.recipes.transformer_cvae(), "t-cvae": lvae.recipes.t_cvae()}


def conditional(name: str, split: str, runs: Path) -> dict:
    """Decoding is greedy, so all variety comes from the latent: without one, there is 1 text."""
    config = CONDITIONAL[name].with_settings({**SHORT, "max_length": 32})
    model, training = trained(config, STEPS, "entailmentbank", folder_for(runs, name))
    examples = shuffled(lvae.read_data(f"entailmentbank:{split}"))[:PROMPTS]
    prompts = [" ; ".join(x.annotations["premises"]) for x in examples for _ in range(EACH)]
    said, texts = model.sample(len(prompts), prompts=prompts), [x.text for x in examples]
    by_prompt = [said[first : first + EACH] for first in range(0, len(said), EACH)]

    def likeness(references: list[str]) -> dict:
        both = zip(by_prompt, references, strict=True)
        return mean([sum(bleu1(x, text) for x in own) / EACH for own, text in both])

    return {
        "distinct": mean([len(set(own)) for own in by_prompt]),
        "bleu1": likeness(texts),
        "bleu1_of_another": likeness(texts[1:] + texts[:1]),
        "training": training,
    }


def tuned(tuning: str, split: str, runs: Path) -> dict:
    config = lvae.recipes.adavae(decoder="distilbert/distilgpt2").with_settings(
        {**SHORT, "encoder.tuning": tuning, "decoder.tuning": tuning, "terms.kl.cycles": 1}
    )
    model, training = trained(config, STEPS, "yelp", folder_for(runs, f"adavae {tuning}"))
    texts = [x.text for x in shuffled(lvae.read_data(f"yelp:{split}"))[:256]]
    return {
        "scores": lvae.evaluate(model, texts, importance_samples=2),
        "trained_weights": sum(x.size for x in model.params.trainable.values()),
        "training": training,
    }


def rows(split: str, runs: Path) -> dict:
    return {
        **{name: functools.partial(conditional, name, split, runs) for name in CONDITIONAL},
        **{f"adavae: {x}": functools.partial(tuned, x, split, runs) for x in ("adapter", "full")},
    }


if __name__ == "__main__":
    run_rows(__doc__, "prompts", rows)
