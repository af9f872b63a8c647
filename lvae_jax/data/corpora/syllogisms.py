"""The `syllogisms` corpus: generated inference steps with exact types.

A pair of premises belongs to one split, and has one conclusion for each of several types. The
steps show the forms of inference; their sentences need not be true.
"""

import itertools
from collections.abc import Iterator

from lvae_jax.data.example import Example
from lvae_jax.data.splits import stable_rank

_Slots = dict[str, str]

_GROUPS = {
    "bird": "wren robin sparrow heron owl finch pigeon eagle",
    "fish": "trout salmon herring shark eel cod tuna minnow",
    "mammal": "fox otter rabbit mouse wolf squirrel camel goat",
    "reptile": "lizard turtle snake gecko crocodile iguana tortoise cobra",
    "insect": "beetle ant wasp moth cricket termite butterfly locust",
}
_CLASS_TRAITS = {
    "bird": "has feathers|has a beak|has hollow bones|builds nests|lays hard eggs",
    "fish": "has gills|has fins|has a swim bladder|breathes underwater|lays soft eggs",
    "mammal": "has fur|has warm blood|produces milk|has three ear bones|bears live young",
    "reptile": "has dry scales|has cold blood|sheds its skin|lays leathery eggs|basks in sunlight",
    "insect": "has six legs|has antennae|has compound eyes|has a thorax|has an exoskeleton",
}
_MATERIALS = {
    "glass": "is transparent|is brittle|reflects light|resists acid",
    "copper": "conducts electricity|conducts heat|is shiny|bends easily",
    "wood": "floats on water|burns easily|absorbs moisture|is opaque",
    "steel": "is strong|is magnetic|sinks in water|expands in the heat",
    "plastic": "is waterproof|is flexible|melts in a fire|blocks electricity",
    "clay": "cracks in the frost|is heavy|stores heat|is porous",
}


def _noun(slot: str, word: str) -> _Slots:
    return {slot: word, f"a_{slot}": f"{'an' if word[0] in 'aeiou' else 'a'} {word}"}


def _rows(slots: str, *rows: str) -> list[_Slots]:
    return [dict(zip(slots.split(), row.split("|"), strict=True)) for row in rows]


def _column(slot: str, values: str) -> list[_Slots]:
    return _rows(slot, *values.split("|"))


_ANIMALS = [
    _noun("group", group) | _noun("animal", animal)
    for group, animals in _GROUPS.items()
    for animal in animals.split()
]

# Each table fills some slots of a template, and the slots of one row are filled together.
TABLES: list[list[_Slots]] = [
    [row | {"trait": x} for row in _ANIMALS for x in _CLASS_TRAITS[row["group"]].split("|")],
    [
        {"material": material, "property": x}
        for material, properties in _MATERIALS.items()
        for x in properties.split("|")
    ],
    [
        _noun("utensil", x)
        for x in ("bowl", "cup", "pipe", "spoon", "tray", "jar", "bead", "lid", "ornament", "tile")
    ],
    [_noun("person", x) for x in ("farmer", "biologist", "child", "ranger", "tourist", "artist")],
    _column("food", "seeds|worms|berries|algae|snails|roots|nuts|larvae"),
    _column("place", "the forest|the river|the marsh|the valley|the coast|the lake|the meadow"),
    _column("season", "spring|summer|autumn|winter"),
    _column("observes", "observes|protects|follows|studies|describes|admires"),
    _column("harms", "harms|threatens|weakens|disturbs|endangers"),
    _rows(
        "takes take synonym_takes synonym_take",
        "eats|eat|consumes|consume",
        "gathers|gather|collects|collect",
        "seeks|seek|pursues|pursue",
        "hides|hide|conceals|conceal",
        "chooses|choose|selects|select",
        "finds|find|discovers|discover",
        "needs|need|requires|require",
    ),
    _rows(
        "act acting narrow_act narrow_acting",
        "move|moving|swim|swimming",
        "move|moving|crawl|crawling",
        "travel|traveling|migrate|migrating",
        "communicate|communicating|sing|singing",
        "eat|eating|graze|grazing",
        "rest|resting|hibernate|hibernating",
    ),
    _rows(
        "causing cause effects effecting",
        "cutting trees|cut trees|removes shelter|removing shelter",
        "burning coal|burn coal|pollutes the air|polluting the air",
        "building dams|build dams|blocks streams|blocking streams",
        "spraying crops|spray crops|poisons the soil|poisoning the soil",
        "draining ponds|drain ponds|destroys habitats|destroying habitats",
        "driving trucks|drive trucks|creates noise|creating noise",
        "dumping waste|dump waste|spreads disease|spreading disease",
    ),
    _rows(
        "goal pursuing means using",
        "avoid predators|avoiding predators|find cover|finding cover",
        "survive droughts|surviving droughts|conserve water|conserving water",
        "raise offspring|raising offspring|defend a territory|defending a territory",
        "attract a mate|attracting a mate|send signals|sending signals",
        "endure frost|enduring frost|accumulate fat|accumulating fat",
        "catch prey|catching prey|detect vibrations|detecting vibrations",
    ),
    _column(
        "outcome", "gain weight|grow quickly|stay healthy|live longer|store energy|breed early"
    ),
    _column("use", "suits a kitchen|sells well|needs care|belongs in a workshop|lasts for years"),
]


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
