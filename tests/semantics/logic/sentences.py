"""Trees and frames written briefly. Each word's part of speech comes from a table."""

import re

from lvae_jax.semantics import Frame, Roles, Tree, logic_of

_WORDS = {
    "DT": "a an some every each all no the both either neither any",
    "NN": "bee ant honey kind day loss heat lot fly2 hive everyone nothing instability",
    "NNS": "bees ants hives",
    "NNP": "Ann Bo BRCA2",
    "JJ": "red small former afraid genomic",
    "JJR": "smaller",
    "VB": "hum2 see2 be make2 cause sting2",
    "VBP": "hum see sting make are do want need meet melt pick",
    "VBZ": "hums sees stings is does has melts says flies",
    "VBD": "hummed was",
    "VBG": "humming going",
    "VBN": "seen hummed2 increased alleged",
    "MD": "can ca may must will",
    "RB": "not n't loudly never only n\xb4t",
    "RP": "up",
    "CC": "and or but nor",
    "IN": "in of by if unless because under without that2",
    "TO": "to",
    "WDT": "that which",
    "PRP": "it",
    "CD": "two 5 10 \u22125",
    "SYM": "-",
    "POS": "'s",
    ",": ",",
    ".": ". ?",
}
_TAGS = {word: tag for tag, words in _WORDS.items() for word in words.split()}


def tree(brackets):
    """`(NP a bee)` with tags added. A final 2 picks a word's other tag: `hum2` is a bare verb."""

    def tagged(match):
        word = match[0] if match[0] == "BRCA2" else match[0].removesuffix("2")
        return f"({_TAGS[match[0]]} {word})"

    return Tree.parse(re.sub(r"(?<= )[^ ()]+", tagged, brackets))


def logic(brackets, *frames):
    """Each frame is a string of plain tags, with M for ARGM."""
    parsed = tree(brackets)
    rows = [frame.replace("M-", "ARGM-").split() for frame in frames]
    made = [Frame(parsed.words, tags.index("V"), tags) for tags in rows]
    return logic_of(Roles(parsed.words, made), parsed)
