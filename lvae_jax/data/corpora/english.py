"""Ordinary English from four sources whose licences allow permissively licensed weights.

Without a local copy, each source is downloaded, split into sentences by rule, and filtered.
"""

import functools
import gzip
import html
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import filelock

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import atomic_file, cache_dir, sha256_of_files
from lvae_jax.base.notices import log
from lvae_jax.data.corpora.builder import TEXT, Corpus, Splits, download, github_url, local_copy
from lvae_jax.data.corpora.labelled import LvaeSnli, LvaeStsb
from lvae_jax.data.data_file import DataFile
from lvae_jax.data.example import SPLITS, Example
from lvae_jax.data.files.formats import read_file
from lvae_jax.data.splits import stable_rank, wording_key

OUR_COPY = {
    "tatoeba": "f8025693ba08a6980dd8a43d5156946bdf66ef593de7f3337dc81bcd44f46a09",
    "common-voice": "3efe5139748687170b1dd02a29fad236fdecd80faf2898fe900bfda7ad9ebe01",
    "openstax": "4b12a8aedc422b3649ce4884200653051b733c454def3c59573fa7e662f1e800",
    "medquad": "d623b5429676ae15d8dfae581a4e502b2ba7968a26b5caa355dcf9147aeb3952",
}
"""The SHA-256 of each source's file. They are derived files, so they have no address."""

_HELD_OUT_ONE_IN = 200

TATOEBA = github_url("modelexlab/data", "adddaf33ac35572bcfeb421efec29435e7ea9332") + "fra-eng.zip"
COMMON_VOICE = "https://github.com/skanderbenalaya/common-voice/archive/26249db69c2db684e9629e61ef8d5dc353df11f5.zip"
MEDQUAD = "https://github.com/abachaa/MedQuAD/archive/577bd37b96c02d1833b2c9eed2de9f96964e96cb.zip"
BOOKS = [
    github_url(f"philschatz/{name}-book", commit)
    for name, commit in {
        "anatomy": "eadaa6b2992f",
        "astronomy": "ff8ede5abbee",
        "biology": "cf3dc8c0d87f",
        "chemistry": "a6ac3918e61c",
        "economics": "d3f319e7a162",
        "microbiology": "f6620108ab18",
        "physics": "a7efaa7e221f",
        "psychology": "aa152d641e2a",
        "sociology": "8f29e07cc2aa",
        "us-history": "635ed5914eb2",
    }.items()
]

_DOWNLOADS_AT_ONCE = 4
_NOT_PROSE = re.compile(
    r"\{:[^}]*\}"  # kramdown's attributes
    r"| ?\(\[\\\[link\\\]\]\([^)]*\)\)"  # a pointer to a figure
    r"| ?\([A-Z][^()]*, \d{4}[a-z]?\)"  # a citation
    r"|\*|\\(?=[:'\"])"
)

MIN_WORDS, MAX_WORDS = 3, 32

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_BOUNDARY = re.compile(r"""(?:(?<=[.?!])|(?<=[.?!]["']))\s+(?=["']?[A-Z0-9])""")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|No|vs|al|e\.g|i\.e)\.$")
_WHOLE = re.compile(r"""["']?[A-Z0-9].*[.?!]["']?""")
_MARKUP_OR_CONTACT = re.compile(r"[<>{}\[\]\\|*_#@^~=]|https?:|www\.|\d{3}[-. ]\d{4}\b")


class LvaeEnglish(Corpus):
    """Everyday, textbook and health sentences, with their capitals and punctuation."""

    HOMEPAGE = "https://tatoeba.org"
    CITATION = (
        "The volunteers of tatoeba.org, with www.manythings.org/anki; Mozilla Common Voice; "
        "OpenStax (Rice University); MedQuAD (Ben Abacha and Demner-Fushman 2019)"
    )
    LICENCE = "Tatoeba: CC BY 2.0. Common Voice: CC0 1.0. OpenStax: CC BY 3.0 and 4.0. MedQuAD: CC BY 4.0."
    FIELDS = {"source": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        return {split: [example.to_json() for example in cls.read(split)] for split in SPLITS}

    @classmethod
    def read(cls, split: str) -> Sequence[Example]:
        """Not through TFDS, which would go on serving one copy after another is put in its place."""
        paths = [local_copy(f"english/{x}.txt.gz") or build_source_file(x) for x in OUR_COPY]
        rows = _split_rows(tuple((path, sha256_of_files([path])) for path in paths))[split]
        return [Example(text, {"source": source}) for text, source in rows]


@functools.lru_cache(maxsize=1)
def _split_rows(files: tuple[tuple[Path, str], ...]) -> dict[str, list[tuple[str, str]]]:
    """Each sentence once, with its source, in an order that mixes the sources.

    A sentence's split depends on its wording alone. So the held-out sentences of one copy are not
    training sentences of any other, even though the copies differ.
    """
    ranked: dict[int, tuple[str, str]] = {}
    for source, (path, sha256) in zip(OUR_COPY, files, strict=True):
        if sha256 != OUR_COPY[source]:
            log.info(f"english: {path} differs from our copy, so scores will differ from ours")
        for example in read_file(DataFile(path, "txt"), None, aligned=False):
            ranked.setdefault(stable_rank(wording_key(example.text)), (example.text, source))
    rows: dict[str, list[tuple[str, str]]] = {split: [] for split in SPLITS}
    for rank in sorted(ranked):
        rows[{0: "validation", 1: "test"}.get(rank % _HELD_OUT_ONE_IN, "train")].append(
            ranked[rank]
        )
    return rows


def build_source_file(source: str) -> Path:
    """The source's sentences, one a line, in a file of the cache that is made on first use."""
    path = cache_dir("english") / f"{source}.txt.gz"
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists():
            log.info(f"english: downloading and preparing {source}; this is done once")
            lines = "".join(f"{sentence}\n" for sentence in _sentences(source))
            with atomic_file(path) as temporary:
                temporary.write_bytes(gzip.compress(lines.encode(), mtime=0))
    return path


def evaluation_sentences() -> set[str]:
    """The wordings of STS-B's and SNLI's dev and test sets, which nothing may be trained on."""
    stsb, snli = LvaeStsb.splits(), LvaeSnli.splits()
    rows = [*stsb["validation"], *stsb["test"], *(row for own in snli.values() for row in own)]
    return {
        wording_key(row[key]) for row in rows for key in ("text", "other", "premise") if key in row
    }


def _sentences(source: str) -> list[str]:
    barred, kept = evaluation_sentences(), {}
    try:
        for sentence in filter(is_usable, map(straighten_quotes, _READERS[source]())):
            if (key := wording_key(sentence)) not in barred:
                kept[key] = sentence
    except (zipfile.BadZipFile, ElementTree.ParseError, UnicodeDecodeError) as error:
        raise InputError(f"english: {source} is not as published ({first_line(error)})") from error
    if not kept:
        raise InputError(f"english: the download of {source} holds no usable sentence")
    return list(kept.values())


def _tatoeba() -> Iterator[str]:
    for content in _members(TATOEBA, r"(.*/)?fra\.txt", "tatoeba"):
        for line in content.decode("utf-8-sig").splitlines():
            if len(own := split_sentences(line.partition("\t")[0])) == 1:
                yield own[0]


def _common_voice() -> Iterator[str]:
    for content in _members(COMMON_VOICE, r"[^/]+/server/data/en/[^/]+\.txt", "common-voice"):
        yield from content.decode("utf-8-sig").splitlines()


def _medquad() -> Iterator[str]:
    for content in _members(MEDQUAD, r"[^/]+/[1-9]_[^/]+/[^/]+\.xml", "medquad"):
        for answer in ElementTree.fromstring(content).iter("Answer"):
            for paragraph in (answer.text or "").splitlines():
                yield from split_sentences(paragraph)


def _openstax() -> Iterator[str]:
    """Page by page, since a book's archive would also hold its pictures."""

    def page(url: str) -> str:
        return download(url, "english/openstax.txt.gz").decode()

    for book in BOOKS:
        names = dict.fromkeys(re.findall(r"\((contents/\w+\.md)\)", page(book + "SUMMARY.md")))
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            for markdown in pool.map(page, [book + name for name in names]):
                for paragraph in _body_paragraphs(markdown):
                    yield from split_sentences(paragraph)


def _body_paragraphs(markdown: str) -> Iterator[str]:
    """Exercises, notes and glossaries lie inside `div` elements, and are left out."""
    depth = 0
    for line in markdown.splitlines():
        if not depth and re.match(r"\*{0,2}[A-Z]", line):
            yield html.unescape(_NOT_PROSE.sub("", line))
        depth += line.count("<div") - line.count("</div>")


def _members(url: str, pattern: str, source: str) -> Iterator[bytes]:
    with zipfile.ZipFile(io.BytesIO(download(url, f"english/{source}.txt.gz"))) as archive:
        for name in sorted(archive.namelist()):
            if re.fullmatch(pattern, name):
                yield archive.read(name)


_READERS: dict[str, Callable[[], Iterator[str]]] = {
    "tatoeba": _tatoeba,
    "common-voice": _common_voice,
    "openstax": _openstax,
    "medquad": _medquad,
}


def straighten_quotes(text: str) -> str:
    """With straight quotes and single spaces."""
    return " ".join(text.translate(_STRAIGHT_QUOTES).split())


def split_sentences(paragraph: str) -> list[str]:
    sentences: list[str] = []
    for part in _BOUNDARY.split(straighten_quotes(paragraph)):
        if sentences and _ABBREVIATION.search(sentences[-1]):
            sentences[-1] += f" {part}"
        elif part:
            sentences.append(part)
    return sentences


def is_usable(sentence: str) -> bool:
    """Whole, in Latin letters, and free of markup, addresses and telephone numbers."""
    return (
        MIN_WORDS <= len(sentence.split()) <= MAX_WORDS
        and _WHOLE.fullmatch(sentence) is not None
        and _MARKUP_OR_CONTACT.search(sentence) is None
        and sentence.count("(") == sentence.count(")")
        and sentence.count('"') % 2 == 0
        and (sentence.isascii() or all(map(_is_latin, filter(str.isalpha, sentence))))
    )


def _is_latin(letter: str) -> bool:
    return unicodedata.name(letter, "").startswith("LATIN")
