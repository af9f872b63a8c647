"""WorldTree's school-science facts, with parser-made roles or trees."""

from lvae_jax.data.corpora.builder import NO_LICENCE, TEXT, TEXTS, Corpus, Splits
from lvae_jax.data.corpora.partition import with_validation
from lvae_jax.data.corpora.pinned import PinnedFile, github, pin

T5VQVAE = github("SnowYJ/T5VQVAE", "cd8c58189d79987667623dab0b43b01c41e8bdb8") + "datasets/full/"
_SEPARATION = github("SnowYJ/sem_syn_separation", "a7597c4fbb8ed801e4247f205fd1dabac154dedb")

ROLE_FILES = pin(
    "worldtree",
    T5VQVAE + "WorldTree/",
    {
        "explanations_tr.txt": "df4c1c439344a2c837ab3eb501cbc8eda49abbcc96c24bd18f2553eda372f238",
        "explanations_te.txt": "7b20c32717a9debb6c460a41df86bcc35b5eb3cb6ab8460e003a9e1b5e5bac78",
    },
)
TREE_FILES = pin(
    "worldtree-parses",
    _SEPARATION + "natural_language_dataset/",
    {
        "explanations_parse_tr.txt": "073554eded5e3be54b8b4e8fa33262cc40c59b966414abca796436e39908789e",
        "explanations_parse_te.txt": "9359842fc40f062c4e81e56607f8f002b1f9cf2f165e86ec2a593646467d152b",
    },
)
VALIDATION_SENTENCES = 400


def halves(file: PinnedFile) -> list[tuple[str, str]]:
    """The two sides of each line's ampersand."""
    parts = (line.partition(" & ") for line in file.lines())
    return [(" ".join(left.split()), right.strip()) for left, _, right in parts]


class LvaeWorldtree(Corpus):
    """School-science facts, with one parser-made PropBank role a word."""

    HOMEPAGE = "https://github.com/SnowYJ/T5VQVAE"
    CITATION = "Jansen et al. (2018), in the edition of Zhang et al. (2024)"
    LICENCE = NO_LICENCE
    FIELDS = {"roles": TEXTS}

    @classmethod
    def splits(cls) -> Splits:
        train, test = (
            [{"text": text, "roles": tags.split()} for text, tags in halves(file)]
            for file in ROLE_FILES.values()
        )
        return with_validation(train, test, VALIDATION_SENTENCES)


class LvaeWorldtreeParses(Corpus):
    """School-science facts, with parser-made constituency trees."""

    HOMEPAGE = "https://github.com/SnowYJ/sem_syn_separation"
    CITATION = LvaeWorldtree.CITATION
    LICENCE = "MIT"
    FIELDS = {"tree": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        train, test = (
            [{"text": text, "tree": tree} for text, tree in halves(file)]
            for file in TREE_FILES.values()
        )
        return with_validation(train, test, VALIDATION_SENTENCES)
