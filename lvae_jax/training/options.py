"""How a run is carried out. Unlike its config, these may change when it resumes."""

import dataclasses

from lvae_jax.base.files import PathLike, output_folder
from lvae_jax.base.settings import checked_count
from lvae_jax.nn.execution import Execution


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    checkpoint_every: int | None = None
    keep: int = 2
    mesh: str | None = None
    execution: Execution = dataclasses.field(default_factory=Execution)
    profile: PathLike | None = None
    start_from: PathLike | None = None

    def __post_init__(self) -> None:
        checked_count("keep", self.keep, 1)
        if self.checkpoint_every is not None:
            checked_count("checkpoint_every", self.checkpoint_every, 1)
        if self.profile is not None:
            output_folder(self.profile)
