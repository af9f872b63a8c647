"""A command that began a run under earlier defaults goes on with that run."""

from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.bottlenecks.ordered import Ordered
from lvae_jax.data.seen import DataHash
from lvae_jax.model.config import Config
from lvae_jax.storage.home import Home
from lvae_jax.storage.run_folder import Run


def as_begun(config: Config, out: PathLike) -> Config:
    """Without the ordered code and the sampled softmax, if the run predates them."""
    if not ((home := Home(out)).is_described and Run.read(home.folder).predates_order):
        return config
    earlier = config.with_settings({"decoder.negatives": 0})
    if isinstance(config.bottleneck, Ordered):
        earlier = earlier.with_settings({"bottleneck": config.bottleneck.without_code()})
    if earlier != config:
        log.info(f"{home.root} began without an ordered code or a sampled softmax, and stays so")
    return earlier


def began_earlier(out: PathLike) -> bool:
    """Whether `out` holds a run with no record of the rows it saw.

    Such a run splits by case and spacing alone, and cuts long sentences. It can only be resumed
    on the same batches.
    """
    seen = Run.read(home.folder).blueprint.seen if (home := Home(out)).is_described else ()
    return bool(seen) and isinstance(seen[0], DataHash)
