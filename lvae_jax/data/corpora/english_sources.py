"""Builds the files of the corpus `english` from the repositories that hold its sources."""

import gzip
import html
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import filelock

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import cache_dir, replacing
from lvae_jax.base.notices import log
from lvae_jax.data.corpora.english_sentences import is_usable, sentences_of, straightened
from lvae_jax.data.corpora.pinned import download, github
from lvae_jax.data.corpora.sentence_pairs import LvaeSnli, LvaeStsb
from lvae_jax.data.splits import wording

TATOEBA = github("modelexlab/data", "adddaf33ac35572bcfeb421efec29435e7ea9332") + "fra-eng.zip"
COMMON_VOICE = "https://github.com/skanderbenalaya/common-voice/archive/26249db69c2db684e9629e61ef8d5dc353df11f5.zip"
MEDQUAD = "https://github.com/abachaa/MedQuAD/archive/577bd37b96c02d1833b2c9eed2de9f96964e96cb.zip"
BOOKS = [
    github(f"philschatz/{name}-book", commit)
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


def built(source: str) -> Path:
    """The source's sentences, one a line, in a file of the cache that is made on first use."""
    path = cache_dir("english") / f"{source}.txt.gz"
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists():
            log.info(f"english: downloading and preparing {source}; this is done once")
            lines = "".join(f"{sentence}\n" for sentence in _sentences(source))
            with replacing(path) as temporary:
                temporary.write_bytes(gzip.compress(lines.encode(), mtime=0))
    return path


def evaluation_sentences() -> set[str]:
    """The wordings of STS-B's and SNLI's dev and test sets, which nothing may be trained on."""
    stsb, snli = LvaeStsb.splits(), LvaeSnli.splits()
    rows = [*stsb["validation"], *stsb["test"], *(row for own in snli.values() for row in own)]
    return {wording(row[key]) for row in rows for key in ("text", "other", "premise") if key in row}


def _sentences(source: str) -> list[str]:
    barred, kept = evaluation_sentences(), {}
    try:
        for sentence in filter(is_usable, map(straightened, _READERS[source]())):
            if (key := wording(sentence)) not in barred:
                kept[key] = sentence
    except (zipfile.BadZipFile, ElementTree.ParseError, UnicodeDecodeError) as error:
        raise InputError(f"english: {source} is not as published ({first_line(error)})") from error
    if not kept:
        raise InputError(f"english: the download of {source} holds no usable sentence")
    return list(kept.values())


def _tatoeba() -> Iterator[str]:
    for content in _members(TATOEBA, r"(.*/)?fra\.txt", "tatoeba"):
        for line in content.decode("utf-8-sig").splitlines():
            if len(own := sentences_of(line.partition("\t")[0])) == 1:
                yield own[0]


def _common_voice() -> Iterator[str]:
    for content in _members(COMMON_VOICE, r"[^/]+/server/data/en/[^/]+\.txt", "common-voice"):
        yield from content.decode("utf-8-sig").splitlines()


def _medquad() -> Iterator[str]:
    for content in _members(MEDQUAD, r"[^/]+/[1-9]_[^/]+/[^/]+\.xml", "medquad"):
        for answer in ElementTree.fromstring(content).iter("Answer"):
            for paragraph in (answer.text or "").splitlines():
                yield from sentences_of(paragraph)


def _openstax() -> Iterator[str]:
    """Page by page, since a book's archive would also hold its pictures."""

    def page(url: str) -> str:
        return download(url, "english/openstax.txt.gz").decode()

    for book in BOOKS:
        names = dict.fromkeys(re.findall(r"\((contents/\w+\.md)\)", page(book + "SUMMARY.md")))
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            for markdown in pool.map(page, [book + name for name in names]):
                for paragraph in _body_paragraphs(markdown):
                    yield from sentences_of(paragraph)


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
