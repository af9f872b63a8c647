"""The English Web Treebank as the labellers learn from it, and their configs."""

from collections import Counter
from collections.abc import Iterable, Sequence

from lvae_jax.data.sources import read_examples
from lvae_jax.data.splits import stable_rank
from lvae_jax.models.config import TaskConfig, Training
from lvae_jax.models.encoders import Encoder
from lvae_jax.models.word_heads import ROOT, ChartHead, RoleHead, TreebankSentence, span_labels
from lvae_jax.semantics.roles import Frame, Roles, tags_of
from lvae_jax.semantics.trees import Tree

BACKBONE = "google-bert/bert-base-uncased"
CREDIT = (
    "Trained on the English Web Treebank: trees by the Linguistic Data Consortium, roles by the "
    "PropBank project (University of Colorado), words from Universal Dependencies (Silveira et al. "
    "2014). Those annotations, and these weights, are under CC BY-SA 4.0."
)

_MOST_WORDS = 64  # of a training sentence; a chart's cost is the square of this
_RAREST = 3


def read_treebank(data: str) -> list[TreebankSentence]:
    found = []
    for example in read_examples(data):
        tree = Tree.parse(example.annotations["tree"])
        found.append(
            TreebankSentence(tree, Roles.from_json(example.annotations["frames"], tree.words))
        )
    return found


def augment_treebank(sentences: Sequence[TreebankSentence]) -> list[TreebankSentence]:
    """Adds some of what web text lacks: sentences without a stop, and phrases by themselves.

    Short facts and dictionary glosses are written so.
    """
    kept, phrases = [], []
    for gold in sentences:
        words, rank = gold.roles.words, stable_rank(" ".join(gold.roles.words))
        has_stop = len(words) > 2 and words[-1] == "."
        kept.append(_cropped(gold, 0, len(words) - 1) if has_stop and rank % 3 == 0 else gold)
        options = [x for x in gold.tree.spans() if _is_like_a_gloss(gold.tree.tags, *x)]
        if options and rank % 5 < 2:
            start, end, label = options[rank // 5 % len(options)]
            phrases.append(_cropped(gold, start, end, label))
    return [gold for gold in (*kept, *phrases) if len(gold.roles.words) <= _MOST_WORDS]


def _is_like_a_gloss(tags: Sequence[str], start: int, end: int, label: str) -> bool:
    return 5 <= end - start <= 20 and (label == "NP" or (label, tags[start]) == ("VP", "VB"))


def _cropped(
    gold: TreebankSentence, start: int, end: int, label: str | None = None
) -> TreebankSentence:
    """The phrase with this `label` or, without one, every node as far as it lies in the range."""
    words, (_, *spans) = gold.roles.words[start:end], gold.tree.spans()
    if label:
        spans = spans[spans.index((start, end, label)) :]
        spans = [(start, end, "S")] * (label == "VP") + spans
    clipped = [(max(a, start) - start, min(b, end) - start, name) for a, b, name in spans]
    nodes = [(0, len(words), ROOT), *(x for x in clipped if x[0] < x[1])]
    frames = []
    for frame in gold.roles:
        if start <= frame.predicate < end:
            own = [
                (a - start, min(b, end) - start, x) for a, b, x in frame.spans if start <= a < end
            ]
            frames.append(Frame(words, frame.predicate - start, tuple(tags_of(own, len(words)))))
    return TreebankSentence(
        Tree.from_spans(words, gold.tree.tags[start:end], nodes), Roles(words, tuple(frames))
    )


def labeller_config(
    layer: str, train: Sequence[TreebankSentence], backbone: str = BACKBONE
) -> TaskConfig:
    """For `roles` or `tree`. Both read the same states, so one pass of the backbone serves both."""
    head: RoleHead | ChartHead
    if layer == "roles":
        roles = _common(x.role for _, own in train for frame in own for x in frame.arguments)
        head = RoleHead(roles=("V", *roles))
    else:
        tags = tuple(sorted({tag for tree, _ in train for tag in tree.tags}))
        head = ChartHead(
            tags=tags, labels=_common(x for t, _ in train for x in span_labels(t).values())
        )
    return TaskConfig(
        encoder=Encoder(backbone=backbone, layers=8, states=(-5, -1), pooling="mean"),
        head=head,
        max_length=480,
        training=Training(
            epochs=10,
            buckets=8,
            precision="float32",
            learning_rate=2e-3,
            warmup_steps=100,
            decay=0.7,
            weight_decay=0.05,
            clip_norm=5.0,
        ),
    )


def _common(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(label for label, count in Counter(labels).items() if count >= _RAREST))
