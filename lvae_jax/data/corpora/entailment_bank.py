"""EntailmentBank: human-written inference steps and trees over science facts."""

import csv
import json
import re

from lvae_jax.data.corpora.builder import NESTED, TEXT, TEXTS, Corpus, Row, Splits
from lvae_jax.data.corpora.partition import three_ways, with_validation
from lvae_jax.data.corpora.pinned import github, pin
from lvae_jax.data.corpora.worldtree import T5VQVAE

_RELEASE = (
    github("allenai/entailment_bank", "daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0")
    + "data/public_dataset/entailment_trees_emnlp2021_data_v2/"
)
STEP_FILES = pin(
    "entailmentbank",
    T5VQVAE + "EntailmentBank/",
    {
        "tr_data.csv": "32add96ce7177e8d9f57f2b4b89bcc23e61b71fe31f8f2af1f3452027f839538",
        "te_data.csv": "259a9eb527ff63ff653cc24d9c4a55ad6904fe6fa68d4078e6d02d7f165b0126",
    },
)
TREE_FILES = pin(
    "entailmentbank/allenai/task_1",
    _RELEASE + "dataset/task_1/",
    {
        "dev.jsonl": "a9779787851fcdf2cdd5841520deda73474ebc4915e562225744807b5d8d1f5d",
        "test.jsonl": "ae02515bf620f2cc865a4c6ed60adba595aba575e3ab471ecd27d65e6ff9c52f",
    },
)
FACT_FILES = pin(
    "entailmentbank/allenai",
    _RELEASE + "supporting_data/",
    {
        "worldtree_corpus_sentences_extended.json": "7afb6b0464e02b83a29615b06cb8a28002625dbbf707f6c0a86bfd450f5aefcb",
    },
)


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
        dev, test = ([_tree(json.loads(x)) for x in file.lines()] for file in TREE_FILES.values())
        return with_validation(dev, test, 20)


def _tree(item: Row) -> Row:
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
        return three_ways(rows, 500)
