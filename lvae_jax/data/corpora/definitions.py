"""Dictionary definitions: WordNet, a sample with definition roles, and CODWOE's trial data."""

import json
import re
from operator import itemgetter
from pathlib import Path
from typing import ClassVar

from lvae_jax.base.errors import InputError
from lvae_jax.data.corpora.builder import (
    NESTED,
    NO_LICENCE,
    TEXT,
    TEXTS,
    Corpus,
    CorpusRow,
    Splits,
    check_sha256,
    github_url,
    local_copy,
    pin_files,
    split_three_ways,
)

WORDNET_CHECKSUMS = {
    "data.noun": "fea17d2f9656611334eac790e5d69e47645fa180c4aa481fb4cd9b3520754ca2",
    "data.verb": "adcf43e35b581e8036d8b5a52d63d9cd3d3b4870b2720d3c03c799df44777bc2",
    "data.adj": "c89120dfc1f046ddff4a631bf9b7e9fa1a36b5e86565a23bf82dbe14f30b88a7",
    "data.adv": "444a63bf3955080ab7524f5079cfc07ff9bc682cb98bdb1db73b0fb9829f1139",
}
WORDNET_INSTALLED = Path("/usr/share/wordnet")
DSR_FILES = pin_files(
    "dsr",
    github_url("ssvivian/DefRelExtractor", "ed0989d3e84e7b23d9d75cfaa4a14ae9d69c9499") + "input/",
    {
        "definitions.txt": "915619c31431c06bb868e67f1b420a348589ba22aee96121ed5b0897db58273a",
        "classified.txt": "bb68ebd9abdd1763cc5d56d6f61fe15954ad99233ae88acf8f623798c4877bb0",
    },
)
CODWOE_FILES = pin_files(
    "codwoe",
    github_url("honghanhh/codwoe2021", "571996b7a19fd8c33b45e19ac2cbcae35b9b5f6c")
    + "baseline_archs/code/data/trial-data_all/",
    {
        "en.trial.complete.json": "ed162513c01892a33267570d29a050b6d4968dd61904b6ce6ffe08bf87f24baa",
        "es.trial.complete.json": "3f01ad86123af84bd2036736ab848d3f94163127c3bdbf3d85528daeccb2164b",
    },
)

_PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adjective", "s": "adjective", "r": "adverb"}
_BY_WORD = itemgetter("word")


class LvaeWordnet(Corpus):
    """WordNet 3.0's definitions, one a synset, split by the synset's first word."""

    HOMEPAGE = "https://wordnet.princeton.edu"
    CITATION = "Princeton University, WordNet 3.0"
    LICENCE = "The WordNet 3.0 licence, which is permissive; keep its notice."
    FIELDS = {"word": TEXT, "synonyms": TEXTS, "pos": TEXT, "usage": TEXTS}

    @classmethod
    def splits(cls) -> Splits:
        lines = (line for name in WORDNET_CHECKSUMS for line in wordnet_file(name).splitlines())
        return split_three_ways(
            [read_synset(x) for x in lines if not x.startswith("  ")], 4000, _BY_WORD
        )


def wordnet_file(name: str) -> str:
    """There is no address to pin, and copies differ, so it must be Debian's build."""
    path = local_copy(f"wordnet/{name}") or WORDNET_INSTALLED / name
    if not path.is_file():
        raise InputError(
            f"{path}: no such file; install Debian's wordnet-base, "
            f"or set LVAE_DATA_DIR to a folder that holds its files as wordnet/{name}"
        )
    check_sha256(path, WORDNET_CHECKSUMS[name], f"{path} (from Debian's wordnet-base 1:3.0-37)")
    return path.read_text(encoding="utf-8")


def read_synset(line: str) -> CorpusRow:
    head, _, gloss = line.partition(" | ")
    _, _, pos, count, *rest = head.split()
    lemmas = rest[: 2 * int(count, 16) : 2]
    word, *synonyms = (re.sub(r"\((a|p|ip)\)$", "", lemma).replace("_", " ") for lemma in lemmas)
    # Examples begin at the first quote that follows a semicolon or colon.
    definition, *examples = re.split(r'[;:]\s*(?=")', gloss.strip(), maxsplit=1)
    return {
        "text": " ".join(definition.split()).rstrip(";"),
        "word": word,
        "synonyms": synonyms,
        "pos": _PARTS_OF_SPEECH[pos],
        "usage": re.findall(r'"([^"]+)"', "".join(examples)),
    }


class LvaeDsr(Corpus):
    """Six definitions with definition roles: an example of the format, not gold data."""

    HOMEPAGE = "https://github.com/ssvivian/DefRelExtractor"
    CITATION = "Silva, Handschuh and Freitas (2016)"
    LICENCE = NO_LICENCE
    FIELDS = {"word": TEXT, "pos": TEXT, "definition_roles": TEXTS}

    @classmethod
    def splits(cls) -> Splits:
        entries, tagged = DSR_FILES.values()
        rows = []
        for entry, block in zip(entries.lines(), tagged.text().strip().split("\n\n"), strict=True):
            _, pos, lemmas, _ = entry.split("|")
            # The first and last rows of a block are markers.
            words, tags = zip(*map(str.split, block.strip().split("\n")[1:-1]), strict=True)
            word = lemmas.split(",")[0].replace("_", " ")
            rows.append(
                {"text": " ".join(words), "word": word, "pos": pos, "definition_roles": list(tags)}
            )
        return split_three_ways(rows, 1)


class LvaeCodwoeEn(Corpus):
    """English Wiktionary glosses with model-made word vectors."""

    HOMEPAGE = "https://github.com/honghanhh/codwoe2021"
    CITATION = "Mickus et al. (2022)"
    LICENCE = NO_LICENCE
    FIELDS = {"id": TEXT, "word": TEXT, "pos": TEXT, "vectors": NESTED, "details": NESTED}
    LANGUAGE: ClassVar[str] = "en"

    @classmethod
    def splits(cls) -> Splits:
        rows = []
        for item in json.loads(CODWOE_FILES[f"{cls.LANGUAGE}.trial.complete.json"].text()):
            row = {"text": item.pop("gloss")} | {
                name: item.pop(name) for name in ("id", "word", "pos")
            }
            vectors = {name: item.pop(name) for name in ("sgns", "char", "electra") if name in item}
            rows.append(row | {"vectors": vectors, "details": item})
        return split_three_ways(rows, 20, _BY_WORD)


class LvaeCodwoeEs(LvaeCodwoeEn):
    """Spanish Wiktionary glosses with model-made word vectors."""

    LANGUAGE = "es"
