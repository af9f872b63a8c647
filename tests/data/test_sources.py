import gzip
import io
import unicodedata

import pytest

from lvae_jax import DataFile, InputError
from lvae_jax.data.files import text
from lvae_jax.data.held_out import read_training_text
from lvae_jax.data.sources import has_columns, read_texts

LINES = ["the café opens at nine", "“yes” she said", "2 + 2 = 4"]
TEXT = "\n".join(LINES) + "\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("plain.txt", TEXT.encode()),
        ("NO-END.TXT", TEXT.strip().encode()),
        ("bom.txt", TEXT.encode("utf-8-sig")),
        ("joined.txt", b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES)),
        ("utf16.txt", TEXT.encode("utf-16")),
        ("utf16be.txt", ("\ufeff" + TEXT).encode("utf-16-be")),
        ("utf32.txt", TEXT.encode("utf-32")),
        ("windows.txt", TEXT.replace("\n", "\r\n").encode() + b"\x1a"),
        ("mac.txt", unicodedata.normalize("NFD", TEXT).replace("\n", "\r").encode()),
        ("spaced.txt", ("\n" + TEXT.replace(" ", "\u00a0\t").replace("\n", " \n \n")).encode()),
        ("packed.txt.gz", gzip.compress(TEXT.encode(), mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("block", [4, 5, 7, 1 << 20])  # to cut letters and line breaks in two
def test_files_as_people_save_them(name, data, block, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", block)
    (tmp_path / name).write_bytes(data)
    assert read_texts(tmp_path / name) == LINES


@pytest.mark.parametrize(
    ("text", "saved", "given"),
    [
        ("Dzień dobry", "cp1250", "cp1250"),
        ("“café”", "cp1252", "Windows-1252"),
        ("表を読む", "shift_jis", "shift_jis"),  # the first letter's second byte is a backslash
        ("Dzień dobry", "utf-16-le", "utf-16-le"),
        ("Dzień dobry", "utf-8-sig", "cp1252"),
    ],
)
@pytest.mark.parametrize(
    ("format", "form"), [("txt", "{}"), ("csv", "text,n\n{},1"), ("json", '["{}"]')]
)
def test_a_given_format_and_encoding(text, saved, given, format, form, tmp_path):
    (path := tmp_path / "sentiment.train.0").write_bytes(form.format(text).encode(saved))
    assert read_texts(DataFile(path, format, given)) == [text]
    assert has_columns(DataFile(path, format, given)) == (format != "txt")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "cvs"}, "did you mean 'csv'"),
        ({"encoding": "polish"}, "unknown encoding 'polish'"),
        ({"encoding": "zip"}, "unknown encoding 'zip'"),
        ({"encoding": "utf-16"}, "a.txt.* --encoding"),
    ],
)
def test_a_wrong_format_or_encoding_is_named(options, message, tmp_path):
    (tmp_path / "a.txt").write_text("fine")
    with pytest.raises(InputError, match=message):
        read_texts(DataFile(tmp_path / "a.txt", **options))


def test_a_file_is_not_mistaken_for_a_corpus_or_a_sentence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("yelp", "a.txt"):
        (tmp_path / name).write_text("mine")
    assert read_texts("./yelp") == ["mine"]
    with pytest.raises(InputError, match="both a file and a corpus"):
        read_texts("yelp")
    with pytest.raises(InputError, match=r"a\.txt is a file"):
        read_texts(["a.txt"])
    with pytest.raises(InputError, match="apply to files, not to a corpus"):
        read_texts(DataFile("grammar:test", "txt"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16"))))
    assert read_texts("-") == LINES


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"", "a.txt: is empty"),
        ("a.txt", b" \n\n", "a.txt: is empty"),
        ("a.txt", "fine\nno mark".encode("utf-16-le"), r"a.txt, line 1: .* U\+0000"),
        ("a.txt", "café\n".encode() + b"caf\xe9", "a.txt, line 2: not valid UTF-8"),
        ("a.txt", b"ok\n\xef\xf0\xe8\xe2\xe5\xf2", "a.txt, line 2: not valid UTF-8"),
        ("a.txt", "ok\nDzień".encode("cp1250"), "a.txt, line 2: not valid UTF-8; .* --encoding"),
        ("a.json", '["a", "é"]'.encode("cp1252"), "element 2: not valid UTF-8; .* --encoding"),
        ("train.en", b"fine", "cannot read .en files; .* --format"),
        ("a.txt", b"ok\n" + b"x" * 100_001, "a.txt, line 2: 100,001 characters"),
        ("a.txt.gz", gzip.compress(TEXT.encode())[:-9], "a.txt.gz: Compressed file ended"),
        ("a.xlsx", b"PK", "cannot read .xlsx files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_texts(tmp_path / name)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1 << 20)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a\n" * (1 << 20)))
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read_texts(tmp_path / "a.txt.gz")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("worldtre:test", "did you mean 'worldtree'"),
        ("grammar:tests", "did you mean 'test'"),
        ("gone/a.txt", "gone/a.txt: no such file"),
        (".", "is a folder"),
        ([], "is empty"),
        (["fine", None], "sentence 2: expected text, not NoneType"),
        (["\udc80"], "sentence 1: not valid Unicode"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(InputError, match=message):
        read_texts(data)


def training_and_validation(texts):
    train, validation, *_ = read_training_text(texts, None, 1000)
    return list(train), validation


def test_a_list_gets_a_fixed_validation_part_with_duplicates_on_one_side():
    texts = [f"{word} number {n}" for n in range(200) for word in ("sentence", "Sentence")]
    train, validation = training_and_validation(texts)
    assert (len(train), len(validation)) == (380, 20)
    assert not {text.lower() for text in train} & {text.lower() for text in validation}
    assert set(training_and_validation(texts[::-1])[1]) == set(validation)
    assert training_and_validation(texts[:20]) == (texts[:20], [])
