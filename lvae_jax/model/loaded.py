"""What trained models other than autoencoders have in common."""

from pathlib import Path
from typing import Generic, TypeVar

from lvae_jax.model.text_model import TextModel

R = TypeVar("R")


class Loaded(TextModel, Generic[R]):
    _runner: R

    def __init__(self, runner: R, folder: Path | None = None, step: int | None = None) -> None:
        self._runner, self._folder, self._step = runner, folder, step


def origin_of(model: Loaded[R]) -> tuple[R, Path | None, int | None]:
    """For the package's own use: its runner, and the folder and checkpoint that it came from."""
    return model._runner, model._folder, model._step
