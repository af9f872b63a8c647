"""The words of the `syllogisms` corpus. The slots of one row are filled together."""

Row = dict[str, str]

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


def _noun(slot: str, word: str) -> Row:
    return {slot: word, f"a_{slot}": f"{'an' if word[0] in 'aeiou' else 'a'} {word}"}


def _rows(slots: str, *rows: str) -> list[Row]:
    return [dict(zip(slots.split(), row.split("|"), strict=True)) for row in rows]


def _column(slot: str, values: str) -> list[Row]:
    return _rows(slot, *values.split("|"))


_ANIMALS = [
    _noun("group", group) | _noun("animal", animal)
    for group, animals in _GROUPS.items()
    for animal in animals.split()
]

TABLES: list[list[Row]] = [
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
