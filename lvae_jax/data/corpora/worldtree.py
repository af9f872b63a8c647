"""WorldTree's school-science facts, and EntailmentBank's inference steps and proofs over them."""

import csv
import json
import re

from lvae_jax.data.corpora.builder import (
    NESTED,
    NO_LICENCE,
    TEXT,
    TEXTS,
    Corpus,
    CorpusRow,
    PinnedFile,
    Splits,
    github_url,
    pin_files,
    split_three_ways,
    with_validation,
)

T5VQVAE = (
    github_url("SnowYJ/T5VQVAE", "cd8c58189d79987667623dab0b43b01c41e8bdb8") + "datasets/full/"
)
_SEPARATION = github_url("SnowYJ/sem_syn_separation", "a7597c4fbb8ed801e4247f205fd1dabac154dedb")

ROLE_FILES = pin_files(
    "worldtree",
    T5VQVAE + "WorldTree/",
    {
        "explanations_tr.txt": "df4c1c439344a2c837ab3eb501cbc8eda49abbcc96c24bd18f2553eda372f238",
        "explanations_te.txt": "7b20c32717a9debb6c460a41df86bcc35b5eb3cb6ab8460e003a9e1b5e5bac78",
    },
)
TREE_FILES = pin_files(
    "worldtree-parses",
    _SEPARATION + "natural_language_dataset/",
    {
        "explanations_parse_tr.txt": "073554eded5e3be54b8b4e8fa33262cc40c59b966414abca796436e39908789e",
        "explanations_parse_te.txt": "9359842fc40f062c4e81e56607f8f002b1f9cf2f165e86ec2a593646467d152b",
    },
)
VALIDATION_SENTENCES = 400

_RELEASE = (
    github_url("allenai/entailment_bank", "daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0")
    + "data/public_dataset/entailment_trees_emnlp2021_data_v2/"
)
STEP_FILES = pin_files(
    "entailmentbank",
    T5VQVAE + "EntailmentBank/",
    {
        "tr_data.csv": "32add96ce7177e8d9f57f2b4b89bcc23e61b71fe31f8f2af1f3452027f839538",
        "te_data.csv": "259a9eb527ff63ff653cc24d9c4a55ad6904fe6fa68d4078e6d02d7f165b0126",
    },
)
PROOF_FILES = pin_files(
    "entailmentbank/allenai/task_1",
    _RELEASE + "dataset/task_1/",
    {
        "dev.jsonl": "a9779787851fcdf2cdd5841520deda73474ebc4915e562225744807b5d8d1f5d",
        "test.jsonl": "ae02515bf620f2cc865a4c6ed60adba595aba575e3ab471ecd27d65e6ff9c52f",
    },
)
FACT_FILES = pin_files(
    "entailmentbank/allenai",
    _RELEASE + "supporting_data/",
    {
        "worldtree_corpus_sentences_extended.json": "7afb6b0464e02b83a29615b06cb8a28002625dbbf707f6c0a86bfd450f5aefcb",
    },
)


def split_at_ampersand(file: PinnedFile) -> list[tuple[str, str]]:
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
            [{"text": text, "roles": tags.split()} for text, tags in split_at_ampersand(file)]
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
            [{"text": text, "tree": tree} for text, tree in split_at_ampersand(file)]
            for file in TREE_FILES.values()
        )
        return with_validation(train, test, VALIDATION_SENTENCES)


class _EntailmentBank(Corpus, skip_registration=True):  # type: ignore[call-arg]
    HOMEPAGE = "https://github.com/allenai/entailment_bank"
    CITATION = "Dalvi et al. (2021)"
    LICENCE = "Apache-2.0"


class LvaeEntailmentbank(_EntailmentBank):
    """Conclusions, each with its two premises."""

    CITATION = "Dalvi et al. (2021), as split by Zhang et al. (2024)"
    LICENCE = "Apache-2.0 for the original; none stated for this split of it."
    FIELDS = {"premises": TEXTS}

    @classmethod
    def splits(cls) -> Splits:
        train, test = (
            [
                {"text": conclusion.strip(), "premises": [first.strip(), second.strip()]}
                for _, first, second, conclusion in csv.reader(file.lines()[1:])
            ]
            for file in STEP_FILES.values()
        )
        return with_validation(train, test, 200)


class LvaeEntailmentbankTrees(_EntailmentBank):
    """Hypotheses, each with the steps of its proof."""

    FIELDS = {"question": TEXT, "answer": TEXT, "steps": NESTED}

    @classmethod
    def splits(cls) -> Splits:
        dev, test = (
            [_proof_tree(json.loads(x)) for x in file.lines()] for file in PROOF_FILES.values()
        )
        return with_validation(dev, test, 20)


def _proof_tree(item: CorpusRow) -> CorpusRow:
    meta = item["meta"]
    texts = meta["triples"] | meta["intermediate_conclusions"] | {"hypothesis": item["hypothesis"]}
    # A step's own text may hold semicolons, so steps are found by their arrows.
    arrows = re.findall(r"((?:(?:sent|int)\d+(?: & )?)+) -> (int\d+|hypothesis)", item["proof"])
    steps = [
        {"premises": [texts[name] for name in names.split(" & ")], "conclusion": texts[conclusion]}
        for names, conclusion in arrows
    ]
    return {
        "text": item["hypothesis"],
        "question": item["question"],
        "answer": item["answer"],
        "steps": steps,
    }


class LvaeEntailmentbankFacts(_EntailmentBank):
    """The science facts that the proofs draw on."""

    FIELDS = {"id": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        [facts] = (json.loads(file.text()) for file in FACT_FILES.values())
        rows = [{"text": text.strip(), "id": key} for key, text in facts.items() if text != "DUMMY"]
        return split_three_ways(rows, 500)
