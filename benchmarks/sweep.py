"""`lvae bench`, with one thing changed at a time.

    python -m benchmarks.sweep [RECIPE] [--batch 8 128] [--precision float32 bfloat16] ...

Without a sweep's option, all five are run. The recipe and any other options go to `lvae bench`.
"""

import argparse
import json
import math
import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks import charts
from benchmarks.commands import lvae
from benchmarks.options import checked_data, positive
from lvae_jax.data.sources import read_texts

SWEEPS = {
    "batch": [8, 50, 128],
    "length": [8, 32, 64],
    "precision": ["float32", "bfloat16"],
    "backbone": [
        "google-bert/bert-base-cased,distilbert/distilgpt2",
        "google/flan-t5-base,HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
    "mesh": ["data=1", "data=2", "fsdp=2", "tensor=2"],
}
_LONG_SENTENCES = 1024


def changes(sweep: str, value: int | str, data: str, scratch: Path) -> list[object]:
    """The options of `lvae bench` for one point."""
    if sweep == "length":  # sentences joined until `max_length` cuts every one
        words, file = " ".join(read_texts(data, limit=4096)).split(), scratch / "long.txt"
        starts = (7 * line for line in range(_LONG_SENTENCES))
        lines = (" ".join(words[(n + k) % len(words)] for k in range(value)) for n in starts)
        file.write_text("\n".join(lines), encoding="utf-8")
        return ["--data", file, "--set", f"max_length={value}"]
    if sweep == "backbone":
        encoder, decoder = value.split(",")
        return ["--encoder", encoder, "--decoder", decoder]
    return ["--batch-size" if sweep == "batch" else f"--{sweep}", value]


def with_cpu_devices(mesh: str) -> dict[str, str]:
    """An environment in which a machine without accelerators can hold `mesh`."""
    count = math.prod(map(int, re.findall(r"=\s*(\d+)", mesh)))
    return {"JAX_NUM_CPU_DEVICES": str(max(count, 1)), **os.environ}


def pair(text: str) -> str:
    if text.count(",") != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not ENCODER,DECODER")
    return text


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    kinds = {"batch": positive, "length": positive, "backbone": pair}
    for sweep, values in SWEEPS.items():
        usual = " ".join(map(str, values))
        parser.add_argument(f"--{sweep}", nargs="+", type=kinds.get(sweep, str), help=usual)
    parser.add_argument("--data", type=checked_data, default="grammar")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    options, others = parser.parse_known_args(arguments)
    asked = {sweep: getattr(options, sweep) for sweep in SWEEPS if getattr(options, sweep)}
    options.out.mkdir(parents=True, exist_ok=True)
    found: dict[str, dict[str, object]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for sweep, values in (asked or SWEEPS).items():
            for value in values:
                print(f"{sweep}: {value}", file=sys.stderr)
                command = ["bench", "--data", options.data, "--json", *others]
                command += changes(sweep, value, options.data, Path(scratch))
                ran = lvae(
                    *command, environment=with_cpu_devices(value) if sweep == "mesh" else None
                )
                found.setdefault(sweep, {})[str(value)] = json.loads(ran.output)
                table = charts.save_sweeps(found, options.out)  # a later point may fail
    print(table, end="")


if __name__ == "__main__":
    main()
