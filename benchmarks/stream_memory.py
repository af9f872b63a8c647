"""Peak host memory of a training run, against the number of sentences in its file. Linux only.

    python -m benchmarks.stream_memory

Each run reads, splits and tokenises a file of distinct sentences, caches a frozen encoder's
features of all of them, fits the whitening and takes 200 steps. The backbones are tiny, so that
growth is not hidden behind them. Exits with status 1 if memory grows by more than a tenth.
"""

import argparse
import concurrent.futures
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.memory import peak_bytes

LIMIT = 1.1


def write_sentences(path: Path, count: int) -> None:
    draw = random.Random(0)
    syllables = [a + b for a in "bdklmnprst" for b in "aeiou"]
    words = ["".join(draw.choices(syllables, k=2)) for _ in range(300)]
    with path.open("w") as file:
        for _ in range(count):
            print(*draw.choices(words, k=draw.randint(4, 12)), file=file)


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["LVAE_CACHE_DIR"] = str(folder / "cache")
        import lvae_jax as lvae

        write_sentences(folder / "text.txt", count)
        began, config = time.monotonic(), lvae.recipes.pooled_vae(encoder="tiny", decoder="tiny")
        lvae.train(config, folder / "text.txt", folder / "run", steps=200, precision="float32")
        cached = sum(file.stat().st_size for file in (folder / "cache/features").iterdir())
        return {
            "sentences": count,
            "peak_mb": round(peak_bytes() / 1e6),
            "features_on_disk_mb": round(cached / 1e6),
            "seconds": round(time.monotonic() - began),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=int, nargs="*", default=[100_000, 1_000_000])
    fresh = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        runs = list(pool.map(measure, parser.parse_args().sentences))
    print(json.dumps(runs, indent=2))
    sys.exit(runs[-1]["peak_mb"] > LIMIT * runs[0]["peak_mb"])


if __name__ == "__main__":
    main()
