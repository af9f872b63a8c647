import io

import pytest

from lvae_jax import DataFile, InputError
from lvae_jax.data.sources import has_columns, read_examples

WANTED = [{"text": "yes, it was cold", "stars": "1"}, {"text": "it was good", "stars": "5"}]


@pytest.fixture(params=["a.txt", "-"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(text, column=None, format=None):
        (tmp_path / "a.txt").write_text(text, encoding="utf-16")  # as Excel's "Unicode Text"
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return [x.to_json() for x in read_examples(DataFile(request.param, format), column=column)]

    return call


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ('text\tstars\r\n"yes, it was cold"\t1\r\nit was good\t5\r\n', None),
        ('stars,Sentence\n1,"yes, it was cold"\n5,it was good', None),
        (" Text \t Stars\nyes, it was cold\t1\nit was good\t5", None),
        ("text;stars\nyes, it was cold;1\nit was good;5", None),
        ("review\tstars\nyes, it was cold\t1\nit was good\t5", "review"),
        ('{"text": "yes, it was cold", "stars": "1"}\n{"text": "it was good", "stars": "5"}', None),
    ],
)
def test_a_table_is_read_as_one(text, column, read):
    assert read(text, column) == WANTED
    assert has_columns("a.txt")


def test_conllu_is_read_as_such(read):
    [row] = read("# text = Go!\n1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_\n")
    assert (row["text"], row["upos"]) == ("Go!", ["VERB"])


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("it was cold\t1", "tsv"),
        ("review\tmood\nit was cold\tbad\nit was good", "tsv"),
        ("Exported today\n\ntext\tstars\nit was cold\t1\nit was good\t5", "tsv"),
        ("review,mood\nit was cold,bad\nyes, it was good,good", "csv"),
        ("review, stars\nit was cold, 1\nit was good, 5", "csv"),
        ("text, mood\nit was cold, bad", "csv"),
        ("it was cold | bad\nit was good | good", "csv"),
        ("text\nit was cold", "csv"),
        ('[{"text": "it was cold"}]', "json"),
        ('[\n"it was cold",\n"it was good"\n]', "json"),
        ('"it was cold"\n"it was good"', "jsonl"),
    ],
)
def test_what_could_be_either_needs_a_format(text, format, read):
    with pytest.raises(InputError, match=f"line 1: may be .* --format {format}, or --format txt"):
        read(text)
    lines = [" ".join(line.split()) for line in text.splitlines() if line]
    assert [row["text"] for row in read(text, format="txt")] == lines


@pytest.mark.parametrize(
    "text",
    [
        "yes, it is\nno, it is not\nwell, maybe",
        "yes , it is ; no\nno , it is not ; yes",
        "1,000 birds flew\nthey saw 20,000 more",
        '"yes," she said\nhe said "no," and left',
        "roses are red,\nviolets are blue,",
        "[laughs] it was cold\n{a} is a set",
        '"it was cold\nit was good',
    ],
)
def test_prose_is_read_as_sentences(text, read):
    assert read(text) == [{"text": line} for line in text.splitlines()]
    assert not has_columns("a.txt")
