"""A trained autoencoder that a new run goes on from."""

import dataclasses

import jax

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike
from lvae_jax.data.seen import sha256_over
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage.load import read_stored
from lvae_jax.storage.run_folder import AnyBlueprint


class StartingPoint:
    """Nothing is fitted again, so a frozen encoder's vectors stay what they were."""

    def __init__(self, name: PathLike) -> None:
        blueprint, weights, *_ = read_stored(name, Layout.local())
        if not isinstance(blueprint, Blueprint):
            raise InputError(f"start_from={name}: only an autoencoder can be trained further")
        self.name, self.blueprint, self.weights = name, blueprint, jax.device_get(weights)

    def sha256(self, data_sha256: str) -> str:
        """So that a run cannot be resumed as if it had begun elsewhere."""
        return sha256_over(self.weights, data_sha256)

    def continued(self, new: AnyBlueprint) -> Blueprint:
        """With this model's own tokenizers, and a record of the rows that either run has seen."""
        old, asked = self.blueprint.config.flat(), new.config.flat()
        for key in old | asked:
            if not key.startswith("training.") and old.get(key) != asked.get(key):
                raise InputError(
                    f"start_from={self.name}: its {key} is {old.get(key)}, not {asked.get(key)}; "
                    "only the training settings may differ"
                )
        assert isinstance(new, Blueprint)
        seen = (*new.seen, *self.blueprint.seen)
        return dataclasses.replace(
            self.blueprint, config=new.config, precision=new.precision, seen=seen
        )
