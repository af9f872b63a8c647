"""`lvae demo`: the whole path from text to a report, in a few minutes."""

import dataclasses
import shlex
from typing import Annotated

from typer import Option

import lvae_jax as lvae
from lvae_jax.cli.options import Force, Json
from lvae_jax.cli.output import one_line, print_json, print_table

_SCORED, _SHOWN = 256, 6
_ENDS = ("the farmer sold the red bicycle in town", "will the children not clean my guitar ?")


def demo(
    out: Annotated[
        str | None, Option(metavar="DIR", help="Default: runs/demo or runs/demo-offline.")
    ] = None,
    offline: Annotated[
        bool, Option("--offline", help="Train tiny backbones from scratch; download nothing.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a small model on the grammar corpus, score it, probe it and write a report."""
    from lvae_jax.data.sources import read_texts
    from lvae_jax.probes.report.folder import REPORT, checked
    from lvae_jax.recipes.demo import offline_demo, pretrained_demo

    folder = checked(out or ("runs/demo-offline" if offline else "runs/demo"), force=force)
    model = lvae.train(offline_demo() if offline else pretrained_demo(), "grammar", folder)
    texts = read_texts("grammar:test")[:_SCORED]
    scores = lvae.evaluate(model, texts)
    pairs = list(zip(texts[:_SHOWN], model.reconstruct(texts[:_SHOWN]), strict=True))
    path = lvae.probes.interpolate(model, *_ENDS)
    # This model has never seen the words of STS-B, which is a download, or of the meaning cases.
    lvae.probe(
        {str(folder): model},
        "grammar:test",
        folder,
        skip=["similarity", "meaning"],
        limit=600,
        trials=6,
        annotate=False,
        force=force,
    )
    if as_json:
        found = {"reconstructions": pairs, "interpolation": dataclasses.asdict(path)}
        print_json(
            {"model": str(folder), "scores": scores, **found, "report": str(folder / REPORT)}
        )
        return

    print("\nHeld-out sentences, whose subject, verb and object never met in training")
    for text, decoded in pairs:
        print(f"  in   {text}\n  out  {one_line(decoded)}")
    print(f"\n{scores['exact_match']:.1%} of {len(texts)} held-out sentences come back exactly")
    print_table({name: scores[name] for name in ("bleu", "bleu1", "kl", "active_units")})
    print("\nAn interpolation")
    for index, sentence in enumerate(path.sentences):
        print(f"  {index / (len(path.sentences) - 1):.1f}  {one_line(sentence)}")
    print(
        f'\nThe model is in {folder}. Try: lvae reconstruct {shlex.quote(str(folder))} "{_ENDS[0]}"'
    )
    print(f"Open the report in a browser: {folder / REPORT}")
