"""The words of the `grammar` corpus. Every verb suits every subject, object and modifier."""

from typing import NamedTuple


class Verb(NamedTuple):
    base: str
    third_person: str
    past: str


class Modifier(NamedTuple):
    role: str
    tree: str


SUBJECTS = {
    "artist": "artists",
    "baker": "bakers",
    "child": "children",
    "doctor": "doctors",
    "driver": "drivers",
    "engineer": "engineers",
    "farmer": "farmers",
    "king": "kings",
    "neighbor": "neighbors",
    "nurse": "nurses",
    "pilot": "pilots",
    "sailor": "sailors",
    "soldier": "soldiers",
    "student": "students",
    "teacher": "teachers",
    "woman": "women",
}
"""Singular to plural."""

VERBS = {
    verb.base: verb
    for verb in (
        Verb("borrow", "borrows", "borrowed"),
        Verb("break", "breaks", "broke"),
        Verb("buy", "buys", "bought"),
        Verb("carry", "carries", "carried"),
        Verb("clean", "cleans", "cleaned"),
        Verb("drop", "drops", "dropped"),
        Verb("find", "finds", "found"),
        Verb("hide", "hides", "hid"),
        Verb("lose", "loses", "lost"),
        Verb("paint", "paints", "painted"),
        Verb("repair", "repairs", "repaired"),
        Verb("sell", "sells", "sold"),
    )
}

OBJECTS = {
    "basket": "(NP (DT a) (NN basket))",
    "bicycle": "(NP (DT the) (JJ red) (NN bicycle))",
    "boots": "(NP (DT some) (NNS boots))",
    "box": "(NP (DT a) (JJ wooden) (NN box))",
    "camera": "(NP (DT the) (NN camera))",
    "chair": "(NP (DT an) (JJ old) (NN chair))",
    "clock": "(NP (DT the) (NN clock))",
    "furniture": "(NP (NN furniture))",
    "guitar": "(NP (PRP$ my) (NN guitar))",
    "ladder": "(NP (DT a) (NN ladder))",
    "lamps": "(NP (CD two) (NNS lamps))",
    "mirror": "(NP (DT this) (NN mirror))",
    "plates": "(NP (PRP$ our) (NNS plates))",
    "tools": "(NP (NNS tools))",
    "toys": "(NP (DT the) (NNS toys))",
    "umbrella": "(NP (DT an) (NN umbrella))",
}
"""Head noun to the tree of its phrase."""

MODIFIERS = {
    "none": Modifier("", ""),
    "again": Modifier("ARGM-TMP", "(ADVP (RB again))"),
    "lunch": Modifier("ARGM-TMP", "(PP (IN after) (NP (NN lunch)))"),
    "town": Modifier("ARGM-LOC", "(PP (IN in) (NP (NN town)))"),
    "market": Modifier("ARGM-LOC", "(PP (IN at) (NP (DT the) (NN market)))"),
    "secretly": Modifier("ARGM-MNR", "(ADVP (RB secretly))"),
}
