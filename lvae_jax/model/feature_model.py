"""The trained language model with codebook features that users hold."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.notices import Tally
from lvae_jax.base.settings import checked_count, checked_seed
from lvae_jax.data.cleaning import clean, listed
from lvae_jax.data.tokens import TokenRows
from lvae_jax.generation.search import FREE
from lvae_jax.generation.strategy import Decoding
from lvae_jax.model.batch_runner import Rows
from lvae_jax.model.config import FeatureConfig
from lvae_jax.model.feature_network import FeatureBlueprint, FeatureNetwork
from lvae_jax.model.loaded import Loaded
from lvae_jax.model.model import MOST_SAMPLES
from lvae_jax.model.task_runner import RowRunner

TokenCodes = Int[np.ndarray, "tokens sites active"]


@dataclasses.dataclass(frozen=True)
class FeatureRunner(RowRunner[FeatureBlueprint]):
    def read(self, tokens: TokenRows) -> tuple[Float[np.ndarray, " rows"], list[TokenCodes]]:
        found = self._over(FeatureNetwork.read, tokens)
        codes = [own[: length - 1] for (_, own), length in zip(found, tokens.lengths, strict=True)]
        return np.array([nll for nll, _ in found]), codes

    def activations(self, tokens: TokenRows) -> list[Float[np.ndarray, "padded sites embed"]]:
        return self._over(FeatureNetwork.activations, tokens)

    def say(
        self, count: int, prompt: str, switches: np.ndarray, decoding: Decoding, seed: int
    ) -> list[str]:
        forced = self._forced([prompt])
        self.blueprint.check_readable([prompt], "prompt")

        def given(rows: Rows) -> tuple[Any, ...]:
            opening = None if forced is None else forced.repeat(len(rows), axis=0)
            return switches[None].repeat(len(rows), axis=0), opening

        return self._said(given, np.zeros(count), decoding, seed)

    def _over(self, method: Callable[..., Any], tokens: TokenRows) -> list[Any]:
        longest = self.blueprint.max_length("decoder") + 1
        return self.each(
            method,
            tokens.lengths,
            lambda rows, length: (tokens.padded(rows, min(length, longest)),),
            Tally("read", len(tokens)),
        )


class FeatureModel(Loaded[FeatureRunner]):
    """What `codebook-features` trains. A code is named by its codebook and number: `mlp3.17`."""

    @property
    def config(self) -> FeatureConfig:
        return self._runner.blueprint.config

    @property
    def codebooks(self) -> tuple[str, ...]:
        return self._runner.blueprint.skeleton.abstract.sites

    def active_codes(self, texts: str | Iterable[str]) -> list[TokenCodes]:
        """For each sentence, the codes of each token in each of `codebooks`, strongest first."""
        self._runner.blueprint.check_readable(sentences := listed(texts))
        return self._runner.read(self._runner.blueprint.tokenize(sentences))[1]

    def sample(
        self,
        n: int = 1,
        *,
        prompt: str = "",
        codes: str | Iterable[str] = (),
        strength: int = 1,
        seed: int = 0,
        **decoding: Any,
    ) -> list[str]:
        """Sentences that begin with `prompt`, with `codes` switched on at every token.

        Each code takes the place of the `strength` weakest that its codebook chose. Tokens are
        drawn at temperature 1 unless `decoding`, which is as for `Model`, says otherwise.
        """
        count, active = checked_count("n", n, 1, MOST_SAMPLES), self.config.codebooks.active
        strength = checked_count("strength", strength, 1, active)
        switches = np.full((len(self.codebooks), active), FREE, np.int32)
        for site, code in dict.fromkeys(map(self._place, listed(codes))):
            if (free := (switches[site] == FREE).sum()) < strength:
                raise InputError(
                    f"codes: {self.codebooks[site]} has {active} places, too few for these codes "
                    f"at strength {strength}"
                )
            switches[site, free - strength : free] = code
        chosen = Decoding.from_json(decoding)
        if chosen.temperature is None and chosen.beams == 1:
            chosen = dataclasses.replace(chosen, temperature=1.0)
        return self._runner.say(
            count, clean(prompt, "prompt"), switches, chosen, checked_seed(seed)
        )

    def __repr__(self) -> str:
        return f"<FeatureModel {self.config.decoder.backbone} with {len(self.codebooks)} codebooks>"

    def _place(self, name: str) -> tuple[int, int]:
        if not (found := re.fullmatch(r"(\w+)\.([0-9]{1,9})", name.lower())):
            raise InputError(f"code {name[:40]!r}: expected a name such as {self.codebooks[0]}.1")
        if found[1] not in self.codebooks:
            raise unknown("codebook", found[1], self.codebooks)
        number = checked_count(f"code {name}", int(found[2]), 0, self.config.codebooks.size - 1)
        return self.codebooks.index(found[1]), number


def place_of(model: FeatureModel, name: str) -> tuple[int, int]:
    """A code's codebook and number."""
    return model._place(name)
