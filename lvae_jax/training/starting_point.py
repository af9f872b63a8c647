"""A trained autoencoder that a new run goes on from."""

import dataclasses

import jax

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike
from lvae_jax.data.seen import sha256_over
from lvae_jax.models.config import Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.runtime.storage.load import read_stored


class StartingPoint:
    """Nothing is fitted again, so a frozen encoder's vectors stay what they were."""

    def __init__(self, name: PathLike) -> None:
        spec, weights, *_ = read_stored(name, Layout.local())
        if not isinstance(spec.config, Config):
            raise InputError(f"start_from={name}: only an autoencoder can be trained further")
        self.name, self.spec, self.weights = name, spec, jax.device_get(weights)

    def sha256(self, data_sha256: str) -> str:
        """So that a run cannot be resumed as if it had begun elsewhere."""
        return sha256_over(self.weights, data_sha256)

    def continued(self, new: ModelSpec) -> ModelSpec[Config]:
        """With this model's own tokenizers, and a record of the rows that either run has seen."""
        old, asked = self.spec.config.flat(), new.config.flat()
        for key in old | asked:
            if not key.startswith("training.") and old.get(key) != asked.get(key):
                raise InputError(
                    f"start_from={self.name}: its {key} is {old.get(key)}, not {asked.get(key)}; "
                    "only the training settings may differ"
                )
        seen = (*new.seen, *self.spec.seen)
        return dataclasses.replace(self.spec, config=new.config, precision=new.precision, seen=seen)
