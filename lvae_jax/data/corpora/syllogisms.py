"""The embedded `syllogisms` corpus: generated inference steps with exact types.

A pair of premises belongs to one split, and has one conclusion for each of several types. The
steps show the forms of inference; their sentences need not be true.
"""

import itertools
from collections.abc import Iterator

from lvae_jax.data.corpora.syllogism_lexicon import TABLES
from lvae_jax.data.example import Example
from lvae_jax.data.splits import stable_rank

SIZES = {"train": 4_000, "validation": 200, "test": 400}

_SPLIT_BY_REMAINDER = ("test", "validation", *["train"] * 8)
_BOTH = "{first} and {second}"
_KIND = "{a_animal} is a kind of {group}"
_MADE_OF = "{a_utensil} is made of {material}"

# Two premises, and the conclusion that each type draws from them.
_TEMPLATES: dict[tuple[str, str], dict[str, str]] = {
    (_KIND, "{a_group} {takes} {food}"): {
        "ARG-SUB": "{a_animal} {takes} {food}",
        "ARG-INS": "{a_animal} is a kind of {group} that {takes} {food}",
        "FRAME-CONJ": _BOTH,
        "IFT": "if something is {a_animal} then it {takes} {food}",
        "UNK": "a shortage of {food} is bad news for {a_animal}",
    },
    (_KIND, "{a_person} {observes} {a_group} in {season}"): {
        "ARG-SUB": "{a_person} {observes} {a_animal} in {season}",
        "ARG-INS": "{a_animal} is a kind of {group} that {a_person} {observes} in {season}",
        "EXAMPLE": "{a_animal} is an example of {a_group} that {a_person} {observes} in {season}",
    },
    ("{a_animal} is {a_group}", "{place} shelters {a_group} during {season}"): {
        "ARG-SUB": "{place} shelters {a_animal} during {season}",
        "FRAME-CONJ": _BOTH,
        "UNK": "{season} is a good time to look for {a_animal}",
    },
    ("{a_animal} is {a_group}", "{a_animal} lives near {place}"): {
        "ARG-INS": "{a_animal} is {a_group} that lives near {place}",
        "EXAMPLE": "an example of {a_group} that lives near {place} is {a_animal}",
        "ARG-SUB": "{a_group} lives near {place}",
    },
    ("{a_animal} {takes} {food}", "to {take} means to {synonym_take}"): {
        "PRED-SUB": "{a_animal} {synonym_takes} {food}",
        "FRAME-CONJ": _BOTH,
    },
    ("{a_animal} can {take} {food} in {season}", "{take} is similar to {synonym_take}"): {
        "PRED-SUB": "{a_animal} can {synonym_take} {food} in {season}",
        "IFT": "if it is {season} then {a_animal} can {synonym_take} {food}",
    },
    ("{a_animal} needs {food} to {act}", "{narrow_acting} is a kind of {acting}"): {
        "PRED-SUB": "{a_animal} needs {food} to {narrow_act}",
        "IFT": "if {a_animal} has no {food} then it cannot {narrow_act}",
    },
    ("{causing} {effects}", "{effecting} {harms} {a_animal}"): {
        "FRAME-SUB": "{causing} {harms} {a_animal}",
        "IFT": "if people {cause} then that {harms} {a_animal}",
        "EXAMPLE": "an example of something that {harms} {a_animal} is {causing}",
    },
    ("{a_animal} tries to {goal} in {season}", "{pursuing} requires {using}"): {
        "FRAME-SUB": "{a_animal} tries to {means} in {season}",
        "ARG-INS": "{a_animal} tries to {goal} in {season} by {using}",
    },
    ("{a_animal} visits {place} to {means}", "{using} is a way to {goal}"): {
        "FRAME-SUB": "{a_animal} visits {place} to {goal}",
        "UNK": "life would be harder for {a_animal} far from {place}",
    },
    ("if an animal {takes} {food} then that animal will {outcome}", "{a_animal} {takes} {food}"): {
        "COND-FRAME": "{a_animal} will {outcome}",
        "FRAME-CONJ": _BOTH,
    },
    ("if something {property} then it {use}", "{a_utensil} {property}"): {
        "COND-FRAME": "{a_utensil} {use}",
        "EXAMPLE": "{a_utensil} is an example of something that {use}",
    },
    ("when {a_group} reaches {place} , it can {goal}", "{a_animal} reaches {place}"): {
        "COND-FRAME": "{a_animal} can {goal}",
    },
    ("if {a_group} {takes} {food} then it will {outcome}", _KIND): {
        "ARG-SUB": "if {a_animal} {takes} {food} then it will {outcome}",
    },
    ("{a_group} {trait}", "{a_animal} {trait}"): {
        "ARG/PRED-GEN": _KIND,
        "FRAME-CONJ": _BOTH,
    },
    ("every {group} {trait}", "{a_animal} from {place} {trait}"): {
        "ARG/PRED-GEN": "{a_animal} from {place} is a kind of {group}",
    },
    ("only {a_group} {trait}", "the {animal} {trait}"): {
        "ARG/PRED-GEN": "the {animal} is {a_group}",
        "UNK": "one glance tells the {animal} from unrelated creatures",
    },
    (_MADE_OF, "{material} {property}"): {
        "ARG-SUB-PROP": "{a_utensil} {property}",
        "ARG-INS": "{a_utensil} is made of {material} that {property}",
        "FRAME-CONJ": _BOTH,
    },
    ("the {utensil} of {a_person} is made from {material}", "{material} {property}"): {
        "ARG-SUB-PROP": "the {utensil} of {a_person} {property}",
    },
    ("{a_utensil} consists of {material}", "{a_person} knows that {material} {property}"): {
        "ARG-SUB-PROP": "{a_person} knows that {a_utensil} {property}",
        "UNK": "{a_person} picks the right {utensil} for a job",
    },
}


def generate(split: str) -> list[Example]:
    """The steps of a split, the same on every machine. Those of one pair are adjacent."""
    return list(itertools.islice(_steps(split), SIZES[split]))


def _steps(split: str) -> Iterator[Example]:
    seen = set()
    for draw, (premises, conclusions) in enumerate(itertools.cycle(_TEMPLATES.items())):
        slots = _draw_slots(f"{split} {draw}")
        first, second = sorted(premise.format_map(slots) for premise in premises)
        pair = f"{first} | {second}"
        swapped, remainder = divmod(stable_rank(pair), len(_SPLIT_BY_REMAINDER))
        if _SPLIT_BY_REMAINDER[remainder] != split or pair in seen:
            continue
        seen.add(pair)
        if swapped % 2:
            first, second = second, first
        for name, conclusion in conclusions.items():
            text = conclusion.format(first=first, second=second, **slots)
            yield Example(text, {"premises": [first, second], "type": name})


def _draw_slots(seed: str) -> dict[str, str]:
    rows = (table[stable_rank(f"{seed} {n}") % len(table)] for n, table in enumerate(TABLES))
    return {slot: words for row in rows for slot, words in row.items()}
