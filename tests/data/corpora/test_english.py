"""The corpus `english`, from a folder and from a mock of its public sources."""

import gzip
import io
import zipfile
from collections import Counter

import pytest

from lvae_jax import InputError
from lvae_jax.data.corpora import english
from lvae_jax.data.corpora.english import OUR_COPY, LvaeEnglish
from lvae_jax.data.example import SPLITS
from tests.support import serving

PAGE = """---
title: "Ponds"
---

### Frogs of the World.

A **tadpole**{: data-type="term"} breathes through gills (Reed &amp; Moss, 2011). \
Dr. Reed counted them in the U.S. Midwest ([\\[link\\]](#pond)). \
Their mass is <math>m</math> grams. It\u2019s called *growth*.

<div data-type="exercise" markdown="1">
<div data-type="problem" markdown="1">
Which animal has gills?

</div>
Only the tadpole has them.

</div>

Frogs leave the pond in summer.
"""
ANSWERS = """<Document><QAPair><Question>What is a cold?</Question><Answer>Common cold
A cold is a mild infection. Call 1-800-555-0100 for advice. It is caused by \u03b2 viruses.
 - Rest at home</Answer></QAPair><QAPair><Answer/></QAPair></Document>"""


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


PUBLISHED = {
    "/tatoeba": zipped(
        {
            "_about.txt": "This file is not data.",
            "fra.txt": "Go.\tVa !\nI like ponds.\tA\nI like ponds.\tB\nStop it. Go home now.\tC\n"
            "A man is rowing.\tD\n",
        }
    ),
    "/common_voice": zipped(
        {
            "cv-1/server/data/en/a.txt": "The caf\u00e9 was shut.\nsome odd words\nI like ponds!",
            "cv-1/server/data/de/a.txt": "Das ist ein Teich.",
        }
    ),
    "/medquad": zipped(
        {"m-1/9_CDC/1.xml": ANSWERS, "m-1/10_ADAM/1.xml": ANSWERS.replace("mild", "rare")}
    ),
    "/book/SUMMARY.md": b"1.  {: .chapter} [Ponds](contents/m1.md)",
    "/book/contents/m1.md": PAGE.encode(),
}


@pytest.fixture
def sources(monkeypatch, tmp_path):
    files = dict(PUBLISHED)
    monkeypatch.setenv("LVAE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(english, "evaluation_sentences", lambda: {"amanisrowing"})
    with serving(lambda r: (200 if r.path in files else 404, {}, files.get(r.path, b""))) as url:
        for name in ("TATOEBA", "COMMON_VOICE", "MEDQUAD"):
            monkeypatch.setattr(english, name, f"{url}/{name.lower()}")
        monkeypatch.setattr(english, "BOOKS", [f"{url}/book/"])
        yield files


def everything():
    return {x.text: x.annotations["source"] for split in SPLITS for x in LvaeEnglish.read(split)}


def test_it_is_built_once_from_its_sources(sources):
    wanted = {
        "I like ponds.": "tatoeba",
        "The caf\u00e9 was shut.": "common-voice",
        "A tadpole breathes through gills.": "openstax",
        "Dr. Reed counted them in the U.S. Midwest.": "openstax",
        "It's called growth.": "openstax",
        "Frogs leave the pond in summer.": "openstax",
        "A cold is a mild infection.": "medquad",
    }
    assert everything() == wanted
    sources.clear()
    assert everything() == wanted


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("/book/contents/m1.md", None, "m1.md: cannot download"),
        ("/medquad", b"<html>", "medquad is not as published"),
        ("/medquad", zipped({}), "medquad holds no usable sentence"),
    ],
)
def test_a_failed_download_leaves_no_partial_source(sources, path, content, message):
    del sources[path]
    sources.update({} if content is None else {path: content})
    with pytest.raises(InputError, match=message):
        everything()
    sources.update(PUBLISHED)
    assert len(everything()) == 7


def test_a_sentence_has_one_split_in_every_copy(monkeypatch, tmp_path):
    def held_out(numbers, spelled):
        for start, source in enumerate([*OUR_COPY, "wikipedia"]):
            lines = "\n".join(spelled.format(n) for n in numbers if n % 5 == start)
            (tmp_path / f"english/{source}.txt.gz").write_bytes(gzip.compress(lines.encode()))
        assert Counter(everything().values()) == dict.fromkeys(OUR_COPY, len(numbers) // 5)
        return [{int(x.text.split()[1]) for x in LvaeEnglish.read(split)} for split in SPLITS[1:]]

    (tmp_path / "english").mkdir()
    monkeypatch.setenv("LVAE_DATA_DIR", str(tmp_path))
    whole, half = (
        held_out(range(4000), "Room {} is free."),
        held_out(range(2000), "room {} is free"),
    )
    assert all(half)
    assert half == [{n for n in own if n < 2000} for own in whole]


def test_the_sentences_of_stsb_and_snli_are_barred(corpora):
    barred = english.evaluation_sentences()
    for file, column in [("stsb/stsb-en-test.csv", 1), ("snli/s1.dev", 0), ("snli/s2.test", 0)]:
        sentence = (corpora / file).read_text().splitlines()[0].split(",")[column]
        assert "".join(filter(str.isalnum, sentence.lower())) in barred


@pytest.mark.large
def test_our_copy_has_the_stated_sizes(corpora):
    counts = {"tatoeba": 341_599, "common-voice": 46_237, "openstax": 110_718, "medquad": 96_900}
    assert Counter(everything().values()) == counts
