"""How many held-out sentences get each logical form, from our own labellers' roles and trees.

    python experiments/logic_coverage.py

Writes results/logic_coverage.json. No gold formulas exist, so this does not measure correctness.
"""

import json
from collections import Counter
from pathlib import Path

import lvae_jax as lvae

RESULT = Path(__file__).parent / "results" / "logic_coverage.json"


def coverage(data: str) -> dict:
    found = lvae.annotate("logic", [example.text.split() for example in lvae.read_data(data)])
    reasons = Counter(x.outside_fragment.partition(":")[0] for x in found if x.outside_fragment)
    return {
        "sentences": len(found),
        "event_formulas": sum(x.davidsonian is not None for x in found) / len(found),
        "montague": sum(x.montague is not None for x in found) / len(found),
        "commonest_refusals": dict(reasons.most_common(8)),
    }


if __name__ == "__main__":
    result = json.dumps({data: coverage(data) for data in ("worldtree:test", "ewt:test")}, indent=2)
    RESULT.write_text(result + "\n")
    print(result)
