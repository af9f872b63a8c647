"""The scores of a sequence model on sentences, or on steps of inference."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.example import Example
from lvae_jax.data.on_disk import row_blocks
from lvae_jax.data.steps import Step, steps_of
from lvae_jax.data.task import Conclusion, Task
from lvae_jax.metrics.text import reconstruction_scores
from lvae_jax.models.bottlenecks.codebook import Codebook
from lvae_jax.models.generation.strategy import Decoding
from lvae_jax.nn.quantizing import usage
from lvae_jax.runtime.annotators.steps import with_our_types
from lvae_jax.runtime.sequence_runner import (
    SequenceRunner,
    source_tokens,
    target_tokens,
    unreadable_steps,
)
from lvae_jax.semantics.inference import TYPES


def evaluate_steps(
    runner: SequenceRunner, examples: Sequence[Example], name: str
) -> dict[str, float]:
    steps, spec = steps_for(runner.spec.config.task, examples, name), runner.spec
    noun = "sentence" if spec.config.task.source == "text" else "step"
    truncated = spec.refuse_or_warn(unreadable_steps(spec, steps), len(steps), noun)
    return {"examples": len(steps), **step_scores(runner, steps), "truncated": truncated}


def steps_for(task: Task, examples: Sequence[Example], name: str) -> list[Step]:
    """As a trained model reads them."""
    steps = [Step((example.text,), example.text) for example in examples]
    if task.source == "premises":
        steps = list(steps_of(examples, task.type_column if task.types else None, name))
    if (most := max(len(step.premises) for step in steps)) > task.premises:
        raise InputError(f"{name}: a step has {most} premises, but the model takes {task.premises}")
    if task.types and set(task.types) <= set(TYPES) and not any(step.type for step in steps):
        log.info(f"{name} has no inference types, so they are model-labelled")
        steps = with_our_types(steps)
    return steps


def step_scores(runner: SequenceRunner, steps: Sequence[Step]) -> dict[str, float]:
    """Only a model with the type as its encoder's prefix is told it. Others must find it."""
    spec, task = runner.spec, runner.spec.config.task
    types = [step.type for step in steps]  # one that the model does not know counts as missed
    steps = [step if step.type in task.types else step._replace(type=None) for step in steps]
    codebook = spec.config.bottleneck
    said, nll, tokens = list[Conclusion](), 0.0, 0
    counts = np.zeros(codebook.size) if isinstance(codebook, Codebook) else None
    for block in row_blocks(len(steps)):
        latents = runner.latents(source_tokens(spec, steps[block]))
        targets = target_tokens(spec, steps[block])
        said += map(task.parsed, runner.decode(latents, Decoding(), 0))
        nll, tokens = nll + float(runner.nll(targets, latents).sum()), tokens + len(targets.ids)
        if counts is not None:
            counts += np.bincount(np.concatenate(latents), minlength=len(counts))
    wanted = [step.conclusion for step in steps]
    scores = reconstruction_scores([x.text for x in said], wanted)
    scores |= {"nll": nll / len(steps), "nll_per_token": nll / tokens}
    named = [x.type == own for x, own in zip(said, types, strict=True) if own]
    if task.says_type and named:
        scores["type_accuracy"] = float(np.mean(named))
    if task.source == "premises":
        longer = [max(step.premises, key=len) for step in steps]
        scores |= {f"copy_{k}": x for k, x in reconstruction_scores(longer, wanted).items()}
    return scores if counts is None else scores | _rate(counts, len(steps))


def _rate(counts: np.ndarray, sentences: int) -> dict[str, float]:
    """Bits at a fixed length a code, and if each code cost what its frequency here deserves."""
    found = {name: float(x) for name, x in usage(jnp.asarray(counts)).items()}
    codes = float(counts.sum()) / sentences
    return found | {
        "bits_per_sentence": codes * math.log2(len(counts)),
        "entropy_bits_per_sentence": codes * math.log2(found["code_perplexity"]),
    }
