"""What `Functional` asks of a network. Each kind answers what has a meaning for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.models.batch import Batch
from lvae_jax.models.decoder import CausalDecoder, Steer
from lvae_jax.models.generation import search
from lvae_jax.models.losses.term import Logs, Outputs
from lvae_jax.nn.weights import Weights

if TYPE_CHECKING:
    import distrax


class ModelNetwork(nnx.Module):
    def __call__(self, batch: Batch, key: PRNGKeyArray) -> Outputs:
        """One training pass."""
        raise NotImplementedError

    def after_step(self, outputs: Outputs) -> tuple[Weights, Logs]:
        """New values of its running statistics, from the whole batch on all devices."""
        return {}, {}

    def encode(self, batch: Batch) -> Any:
        raise InputError("encode: this model has no latent")

    def posterior(self, batch: Batch) -> "distrax.Distribution":
        raise InputError("posterior: only a variational autoencoder has one")

    def nll(self, z: Any, batch: Batch) -> Float[Array, " batch"]:
        """-log p(target | z) in nats."""
        decoder, steer, given = self.steered_decoder(z, batch)
        return decoder.nll(batch.target, steer(given))

    def logits(self, z: Any, batch: Batch) -> Float[Array, "batch seq vocab"]:
        decoder, steer, given = self.steered_decoder(z, batch)
        return decoder.logits(batch.target, steer(given))

    def generate(self, z: Any, batch: Batch, *rest: Any, **options: Any) -> Any:
        """The other arguments are those of `search`."""
        return search(*self.steered_decoder(z, batch), *rest, **options)

    def steered_decoder(
        self, z: Any, batch: Batch
    ) -> tuple[CausalDecoder, Callable[[Any], Steer], Any]:
        """The decoder, what steers it, and the rows of arrays that it steers from.

        The arrays are kept apart, since a search repeats, reorders and drops rows.
        """
        raise InputError("this model has no decoder")


def check_trainable(batch: Batch) -> None:
    """A model without a decoder learns from labels or latents, which sentences alone lack."""
    if batch.target is None:
        raise InputError("loss: this batch has no targets; lvae.batches(model, data) gives them")
