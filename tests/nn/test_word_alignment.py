import pytest
import tokenizers

from lvae_jax.nn.backbones.tokenizer import Tokenizer, learn_tokenizer
from lvae_jax.nn.word_alignment import word_pieces

SPELLED = "[UNK] [CLS] [SEP] * ' , . [ ] sep cafe do n t s jose a ##b ##c ##d ##e ##f"
PIECES = SPELLED.split()


@pytest.fixture(scope="module")
def bert():
    vocabulary = {piece: number for number, piece in enumerate(PIECES)}
    built = tokenizers.BertWordPieceTokenizer(vocabulary, lowercase=True)
    return Tokenizer(tokenizers.Tokenizer.from_str(built.to_str()), spaced=False)


def by_word(tokenizer, words):
    tokens, owners = word_pieces(tokenizer, [["a"], words])
    ids, numbers = tokens.ids[tokens.starts[1] :], owners.ids[owners.starts[1] :]
    return [ids[numbers == number].tolist() for number in range(len(words) + 1)]


@pytest.mark.parametrize(
    ("word", "pieces"),
    [
        ("Caf\u00e9", "cafe"),
        ("Jose\u0301", "jose"),
        ("n't", "n ' t"),
        ("n\u00b4t", "n ' t"),
        ("\u2019s", "' s"),
        ("[SEP]", "[ sep ]"),
        ("\U0001f41d", "[UNK]"),
        ("\u00ad", "*"),
        ("abcdef", "a ##b ##c ##f"),
    ],
)
def test_every_word_owns_its_pieces_and_markers_belong_to_none(bert, word, pieces):
    found = [" ".join(PIECES[x] for x in ids) for ids in by_word(bert, ["do", word, ",", "."])]
    assert found == ["[CLS] [SEP]", "do", pieces, ",", "."]


def test_a_byte_level_vocabulary_spells_words_as_in_running_text():
    tokenizer = learn_tokenizer(["bees make honey"] * 3, 300, "encoder")
    markers, *words = by_word(tokenizer, ["bees", "make", "honey"])
    whole = tokenizer.encode(["bees make honey"], 10).ids.tolist()
    assert [markers[0], *(piece for ids in words for piece in ids), markers[1]] == whole
