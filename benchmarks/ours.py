"""Our side of a comparison. It also tells the peers what the job is."""

from typing import Any

import jax
import numpy as np
import safetensors.numpy

from benchmarks.workers import Side, serve
from lvae_jax.data.sources import read_texts
from lvae_jax.models.losses.term import Outputs
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.nn.distributions import DiagonalGaussian
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.sharding import Layout
from lvae_jax.recipes.catalog import recipe_named
from lvae_jax.runtime.initialization import resolve
from lvae_jax.runtime.text_rows import tokenized_rows
from lvae_jax.training import timing
from lvae_jax.training.bench import Workload

COMMON = {"bottleneck.size": 128, "max_length": 32, "training.batch_size": 50}


class Ours(Side):
    def __init__(self, job: dict[str, Any]) -> None:
        use_compilation_cache()
        config = recipe_named(job["recipe"])(encoder=job["encoder"], decoder=job["decoder"])
        config = config.with_settings(COMMON).with_training(precision=job["precision"])
        layout = Layout.parse("data=1")  # as many devices as the peers use
        texts = read_texts(job["data"])
        self.workload = Workload(resolve(config, texts), texts, layout, Execution())
        self.spec, self.batches = self.workload.spec, self.workload.batches

    def job_for_peers(self, weights_file: str) -> dict[str, Any]:
        weights = self.workload.runner.weights
        new = weights.keys() - self.spec.pretrained_names
        safetensors.numpy.save_file({name: np.asarray(weights[name]) for name in new}, weights_file)
        config = self.spec.config
        [memory], (_, kl) = config.injections, config.terms
        return {
            "encoder": config.encoder.backbone,
            "decoder": config.decoder.backbone,
            "frozen": config.decoder.tuning == "frozen",
            "pooler": config.encoder.pooling == "pooler",
            "latent": config.bottleneck.size,
            "max_length": config.max_length,
            "first_position": config.decoder.first_position,
            "start": self.spec.tokenizers["decoder"].start,
            **{name: getattr(memory, name) for name in ("slots", "tied", "bias", "dropout")},
            **{name: getattr(kl, name) for name in ("beta", "threshold")},
            "learning_rate": config.training.learning_rate,
            "clip_norm": config.training.clip_norm,
            "new_weights": weights_file,
            "batches": [timed.texts for timed in self.batches],
        }

    def costs(self) -> list[dict[str, Any]]:
        return [self.workload.costs(timed) for timed in self.batches]

    def loss(self, batch: int) -> float:
        """At the posterior's mean, with beta at its height and without dropout."""
        runner, texts = self.workload.runner, self.batches[batch].texts
        rows = tokenized_rows(self.spec, texts, targets=True)
        posterior = runner.evidence(rows)
        nll = runner.nll(rows, posterior.mean)
        kl = posterior.kl(DiagonalGaussian.standard(posterior.mean.shape[1]))
        term, outputs = self.spec.config.terms[1], Outputs(kl=kl, weights=np.ones_like(nll))
        return float(nll.mean() + term.beta * term.penalty(outputs))

    def prepare(self, task: str, usual: int) -> dict[str, Any]:
        if task != "train":
            self.workload.stop_training()
        return {"precision": self.spec.precision}

    def run(self, task: str, batch: int) -> None:
        getattr(self.workload, task)(self.batches[batch])

    def peak_flops(self) -> float:
        return timing.peak_flops(self.spec.precision, self.workload.layout)

    def machine(self) -> dict[str, Any]:
        return timing.describe_machine()

    def facts(self) -> dict[str, Any]:
        return {"peak_bytes": timing.peak_bytes(), "versions": {"jax": jax.__version__}}


if __name__ == "__main__":
    serve(Ours)
