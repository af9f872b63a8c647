"""The supported families, and the reading of a folder's config into an `Architecture`."""

import copy
import dataclasses
from collections.abc import Callable, Set
from pathlib import Path
from types import ModuleType
from typing import Any

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import read_json
from lvae_jax.base.notices import quieted
from lvae_jax.nn.backbones.architecture import Architecture, Side
from lvae_jax.nn.backbones.families.bart import BART
from lvae_jax.nn.backbones.families.bert import BERT, DISTILBERT, MPNET, ROBERTA
from lvae_jax.nn.backbones.families.family import Found
from lvae_jax.nn.backbones.families.gpt2 import GPT2
from lvae_jax.nn.backbones.families.llama import LLAMA
from lvae_jax.nn.backbones.families.t5 import T5
from lvae_jax.nn.backbones.tensor_files import list_tensors, weight_files

FAMILIES = {
    "bart": BART,
    "bert": BERT,
    "distilbert": DISTILBERT,
    "gpt2": GPT2,
    "llama": LLAMA,
    "mistral": LLAMA,
    "mpnet": MPNET,
    "mt5": T5,
    "qwen2": LLAMA,
    "roberta": ROBERTA,
    "t5": T5,
    "xlm-roberta": ROBERTA,
}


def import_transformers() -> ModuleType:
    """Imported on first use: it is slow, and a saved model opens without it."""
    with quieted("transformers"):  # it announces that PyTorch is missing
        import transformers
    return transformers


def read_architecture(folder: Path, side: Side) -> Architecture:
    def stored() -> tuple[Set[str], bool]:
        tensors = list_tensors(weight_files(folder))
        types = {x.dtype for x in tensors.values() if len(x.shape) == 2 and x.is_float}
        return tensors.keys(), types == {"BF16"}

    path = folder / "config.json"
    return architecture_of(read_json(path, dict), side, path, stored)


def architecture_of(
    entries: dict[str, Any], side: Side, path: Path, stored: Callable[[], tuple[Set[str], bool]]
) -> Architecture:
    """`stored` gives the names of the tensors, and whether the matrices are bfloat16."""
    model_type = str(entries.pop("model_type", None))
    supported = [name for name, family in FAMILIES.items() if family.decodes or side == "encoder"]
    if model_type not in supported:
        raise InputError(
            f"{path}: the architecture {model_type!r} is not supported as the {side}; "
            f"supported: {', '.join(supported)}"
        )
    family = FAMILIES[model_type]
    for name, value in {"quantization_config": None, **family.required}.items():
        if entries.get(name, value) != value:
            raise InputError(f"{path}: {name}={str(entries[name])[:60]!r} is not supported")
    tensors, rounded = stored()
    try:
        with quieted("transformers"):
            config = import_transformers().AutoConfig.for_model(
                model_type, **copy.deepcopy(entries)
            )
        found = Found(config, entries, set(map(family.plain_name, tensors)), side)
        architecture = family.architecture(found)
    except Exception as error:  # transformers' validators share no base class
        raise InputError(f"{path}: {first_line(error)}") from error
    if (is_causal := entries.get("is_causal")) is not None and is_causal != architecture.causal:
        if is_causal or side == "decoder":
            raise InputError(f"{path}: is_causal={is_causal!r} is not supported in the {side}")
        architecture = dataclasses.replace(architecture, causal=False)
    return dataclasses.replace(architecture, stored_as="bfloat16") if rounded else architecture
