"""The supported families, and the reading of a folder's config into an `Architecture`."""

import json
from pathlib import Path
from types import ModuleType

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.bert import BERT
from lvae_jax.backbones.gpt2 import GPT2
from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.notices import quieted

FAMILIES = {"bert": BERT, "gpt2": GPT2}


def import_transformers() -> ModuleType:
    """Imported on first use: it is slow, and a saved model opens without it."""
    with quieted("transformers"):  # it announces that PyTorch is missing
        import transformers
    return transformers


def read_architecture(folder: Path) -> Architecture:
    path = folder / "config.json"
    try:
        entries = dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: cannot read the config ({first_line(error)})") from error
    model_type = str(entries.pop("model_type", None))
    if model_type not in FAMILIES:
        raise InputError(
            f"{path}: the architecture {model_type!r} is not supported; "
            f"supported: {', '.join(FAMILIES)}"
        )
    family = FAMILIES[model_type]
    for name, supported in family.required.items():
        if entries.get(name, supported) != supported:
            raise InputError(f"{path}: {name}={entries[name]!r} is not supported")
    try:
        with quieted("transformers"):
            config = import_transformers().AutoConfig.for_model(model_type, **entries)
        return family.architecture(config)
    except Exception as error:  # transformers' validators share no base class
        raise InputError(f"{path}: {first_line(error)}") from error
