"""PropBank's module files for the English Web Treebank: trees and roles, without the words."""

import concurrent.futures
import hashlib
import tarfile
import urllib.error

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.corpora.builder import Row
from lvae_jax.data.corpora.pinned import download, github, local_copy, pin

RELEASE = github("propbank/propbank-release", "4abade0b53ce4a181e1d98b3518101c1a44d395a")
LISTS = pin(
    "ewt/propbank",
    RELEASE + "docs/evaluation/",
    {
        "ewt.train.txt": "e2a0dc8d778e524f78ce4003f4fdf2872a7ceb76f9effef9881ced0301bf6a9d",
        "ewt.dev.txt": "9367fa64a9b4ae6be916f556adf4284e4d52c029d44f499993eaaa86b608ffb6",
        "ewt.test.txt": "979b682dac25355056fa832cf9f535172417c536c56d87db93da4ba0b940b961",
    },
)
SKELETONS_SHA256 = "d2439e77140a5d6df07d0be42b910b4ea93bcefc4671bd56b460195d585063e3"
"""Of the listed documents' files, one after another. The release lacks 29 of them."""

_ARCHIVE = "ewt/propbank/ewt_gold_skel.tar.gz"
_POS, _TREE, _ROLESET, _FIRST_FRAME = 4, 5, 7, 8
_BRACKETS = str.maketrans({"(": "-LRB-", ")": "-RRB-"})

Skeleton = list[list[str]]
"""The columns of each token of a sentence."""


def read_skeletons() -> dict[str, list[Skeleton]]:
    """The sentences of each document, by the name that Universal Dependencies gives it."""
    listed = [x.strip().removesuffix(".conllu") for file in LISTS.values() for x in file.lines()]
    paths = [f"data/google/ewt/{name}.gold_skel" for name in listed]
    files = dict(zip(listed, _fetch(paths), strict=True))
    if hashlib.sha256(b"".join(files.values())).hexdigest() != SKELETONS_SHA256:
        raise InputError(f"{local_copy(_ARCHIVE) or RELEASE}: not the published PropBank files")
    return {
        name.removesuffix(".xml").replace("/00/", "-"): [
            [line.split() for line in block.strip().split("\n")]
            for block in data.decode().strip().split("\n\n")
        ]
        for name, data in files.items()
        if data
    }


def _fetch(paths: list[str]) -> list[bytes]:
    """Each file's bytes, which are empty if it does not exist."""
    if archive := local_copy(_ARCHIVE):
        try:
            with tarfile.open(archive) as tar:
                members = {m.name: file.read() for m in tar if (file := tar.extractfile(m))}
        except (tarfile.TarError, EOFError) as error:
            raise InputError(f"{archive}: not a readable archive ({error})") from error
        return [members.get(path, b"") for path in paths]
    log.info(f"downloading {len(paths):,} small files from PropBank")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        return list(pool.map(_download_if_present, paths))


def _download_if_present(path: str) -> bytes:
    try:
        return download(RELEASE + path, _ARCHIVE)
    except InputError as error:
        if isinstance(error.__cause__, urllib.error.HTTPError) and error.__cause__.code == 404:
            return b""
        raise


def annotate(words: list[str], module: Skeleton) -> Row:
    """The sentence with its parts of speech, its tree and one frame for each predicate."""
    pieces = (
        row[_TREE].replace("*", f"({row[_POS]} {word.translate(_BRACKETS)})")
        for word, row in zip(words, module, strict=True)
    )
    predicates = [index for index, row in enumerate(module) if row[_ROLESET] != "-"]
    columns = zip(*(row[_FIRST_FRAME:] for row in module), strict=True)
    return {
        "text": " ".join(words),
        "pos": [row[_POS] for row in module],
        "tree": "".join(pieces).replace("(", " (").strip(),
        "frames": [
            {"predicate": index, "roleset": module[index][_ROLESET], "tags": _tags(column)}
            for index, column in zip(predicates, columns, strict=True)
        ],
    }


def _tags(column: tuple[str, ...]) -> list[str]:
    """From `(ARG1*`, `*`, `*)` to B-, I- and O tags, which keep neighbouring spans apart."""
    tags, role = [], ""
    for cell in column:
        if cell.startswith("("):
            role = cell.strip("(*)")
            tags.append(f"B-{role}")
        else:
            tags.append(f"I-{role}" if role else "O")
        if cell.endswith(")"):
            role = ""
    return tags
