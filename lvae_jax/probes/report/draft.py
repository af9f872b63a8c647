"""A report that is saved as it grows, so that stopping the probes keeps those that finished."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from lvae_jax.base.notices import log
from lvae_jax.probes.report import folder

_SECONDS_BETWEEN_SAVES = 10  # drawing the page takes longer than the quickest probes do
_NOT_REACHED = "the probes were stopped before this one"


class Draft:
    """Leaving the `with` block saves it, however that happens. Without `out`, nothing is saved."""

    def __init__(
        self,
        header: dict[str, Any],
        probes: Sequence[str],
        out: Path | None,
        formats: Sequence[str],
    ) -> None:
        self._header, self._probes, self._out, self._formats = header, probes, out, formats
        self._models: dict[str, dict[str, Any]] = {}
        self._finished, self._saved_at = False, time.monotonic()

    def update(self, model: dict[str, Any]) -> None:
        """Takes one model's results so far."""
        self._models[model["name"]] = model
        if self._out and time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES:
            folder.write(self._out, self.results | {"plots": []})
            self._saved_at = time.monotonic()

    @property
    def results(self) -> dict[str, Any]:
        models = [self._with_every_probe(model) for model in self._models.values()]
        results = {**self._header, "finished": self._finished, "models": models}
        return results | {"plots": folder.plot_files(results, self._formats)}

    def _with_every_probe(self, model: dict[str, Any]) -> dict[str, Any]:
        missing = (name for name in self._probes if name not in model["probes"])
        return model | {"skipped": dict.fromkeys(missing, _NOT_REACHED) | model["skipped"]}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._finished = kind is None
        if self._out and self._models:
            folder.write(self._out, self.results)
            if not self._finished:
                log.info(f"the probes that finished are in {self._out / folder.REPORT}")
