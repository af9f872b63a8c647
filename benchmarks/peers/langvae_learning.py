"""Trains LangVAE for a time, and records its reconstructions on the way.

It runs in LangVAE's environment: `python -m benchmarks.peers.langvae_learning JOB.json OUT.json`.
"""

import json
import random
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from langvae import LangVAE
from pythae.trainers.training_callbacks import TrainingCallback

from benchmarks.peers import langvae_model
from benchmarks.turns import turn

LOOKS = 3  # times that the held-out sentences are reconstructed


class TimeIsUp(Exception):
    pass


class Watch(TrainingCallback):
    """Counts the time of training alone, and gives up the machine between steps."""

    def __init__(self, model: LangVAE, job: dict[str, Any]) -> None:
        self.model, self.job = model, job
        self.seconds, self.steps = 0.0, 0
        self.looks: list[dict[str, Any]] = []
        self.holding = ExitStack()

    def resume(self) -> None:
        self.holding.enter_context(turn())
        self.began = time.perf_counter()

    def on_train_step_end(self, training_config: Any, **_: Any) -> None:
        self.seconds += time.perf_counter() - self.began
        self.steps += 1
        if self.seconds >= 60 * self.job["minutes"] * (len(self.looks) + 1) / LOOKS:
            decoded = reconstructions(self.model, self.job["held_out"], self.job["batch_size"])
            self.looks.append({"seconds": self.seconds, "steps": self.steps, **decoded})
            self.model.train()
        self.holding.close()
        print(f"\rLangVAE: {self.seconds / 60:.1f} minutes, {self.steps} steps", file=sys.stderr)
        if len(self.looks) == LOOKS:
            raise TimeIsUp
        self.resume()


@torch.no_grad()
def reconstructions(model: LangVAE, texts: list[str], batch_size: int) -> dict[str, list[str]]:
    """As `decode_sentences` gives them, and also cut at the first end token, which it skips."""
    tokenizer = model.decoder.tokenizer
    rows = []
    for start in range(0, len(texts), batch_size):
        z = langvae_model.encode(model, texts[start : start + batch_size])
        rows += model.decoder(z)["reconstruction"].argmax(dim=-1).tolist()
    end = tokenizer.eos_token_id
    cut = [row[: [*row, end].index(end)] for row in rows]
    return {
        "whole": tokenizer.batch_decode(rows, skip_special_tokens=True),
        "cut": tokenizer.batch_decode(cut, skip_special_tokens=True),
    }


def batches_of_like_length(texts: list[str], batch_size: int) -> list[str]:
    """LangVAE advises sorting by length. Shuffled batches keep a run fair wherever it stops."""
    ordered = sorted(texts, key=len)
    batches = [ordered[start : start + batch_size] for start in range(0, len(texts), batch_size)]
    last = batches.pop()
    random.Random(0).shuffle(batches)
    return [text for batch in [*batches, last] for text in batch]


def main(job_file: str, out: str) -> None:
    job = json.loads(Path(job_file).read_text())
    model = langvae_model.build(job["encoder"], job["decoder"], job["latent"], job["max_length"])
    texts = batches_of_like_length(job["train"], job["batch_size"])
    watch = Watch(model, job)
    trainer = langvae_model.trainer(model, texts, job["batch_size"], [watch])
    watch.resume()
    try:
        for epoch in range(1, trainer.training_config.num_epochs + 1):
            trainer.train_step(epoch)
    except TimeIsUp:
        Path(out).write_text(json.dumps(watch.looks))
    else:
        sys.exit(f"LangVAE finished its epochs in {watch.seconds / 60:.0f} minutes; ask for fewer")


if __name__ == "__main__":
    main(*sys.argv[1:])
