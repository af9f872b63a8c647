"""Commands that write a model folder."""

from typing import Annotated

from typer import Argument, Option

import lvae_jax as lvae
from lvae_jax.base.errors import InputError
from lvae_jax.cli.options import Force, Json, ModelName
from lvae_jax.cli.output import print_table

_OUT_HELP = "A new local folder."
_MOVED_HELP = "Where this backbone is now, if it has moved."

WithBackbones = Annotated[
    bool, Option("--with-backbones", help="Copy the backbones in, so that it opens offline.")
]


def export(
    model: ModelName,
    out: Annotated[str | None, Option(metavar="DIR", help=_OUT_HELP)] = None,
    checkpoint: Annotated[str, Option(help="Of a run: latest, best or a step.")] = "latest",
    with_backbones: WithBackbones = False,
    push_to_hub: Annotated[
        str | None, Option(metavar="OWNER/NAME", help="Upload it to Hugging Face.")
    ] = None,
    public: Annotated[bool, Option("--public", help="Allow a public repository.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a model folder to share: config, weights, tokenizers and a model card."""
    if out is None and push_to_hub is None:
        raise InputError("give --out, --push-to-hub or both")
    done, source = {}, model if checkpoint == "latest" else lvae.load(model, checkpoint=checkpoint)
    if out is not None:
        source = lvae.export(source, out, with_backbones=with_backbones, force=force)
        done["model"] = str(source)
    if push_to_hub is not None:
        done["commit"] = lvae.push_to_hub(
            source, push_to_hub, private=not public, with_backbones=with_backbones
        )
    print_table(done, as_json)


def import_langvae(
    folder: Annotated[str, Argument(metavar="FOLDER", help="Saved by LangVAE; or a Hub id.")],
    out: Annotated[str, Option(metavar="DIR", help=_OUT_HELP)],
    encoder: Annotated[str | None, Option(metavar="BACKBONE", help=_MOVED_HELP)] = None,
    decoder: Annotated[str | None, Option(metavar="BACKBONE", help=_MOVED_HELP)] = None,
    stop_at_end: Annotated[
        bool, Option("--stop-at-end", help="End a sentence at its end token; LangVAE does not.")
    ] = False,
    with_backbones: WithBackbones = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Convert a model of the LangVAE package. No pickled code is run."""
    written = lvae.import_langvae(
        folder,
        out,
        encoder=encoder,
        decoder=decoder,
        stop_at_end=stop_at_end,
        with_backbones=with_backbones,
        force=force,
    )
    print_table({"model": str(written)}, as_json)
