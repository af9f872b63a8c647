"""How close decoded sentences are to their references."""

import math
from collections import Counter
from collections.abc import Sequence


def bleu1(hypothesis: str, reference: str) -> float:
    """Clipped unigram precision times the brevity penalty, on whitespace tokens; 0 to 1."""
    said, wanted = hypothesis.split(), reference.split()
    if not said:
        return 0.0
    precision = (Counter(said) & Counter(wanted)).total() / len(said)
    return precision * min(1.0, math.exp(1 - len(wanted) / len(said)))


def reconstruction_scores(hypotheses: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """sacrebleu's corpus BLEU (0 to 100), mean `bleu1`, and the share that match word for word."""
    import sacrebleu

    pairs = list(zip(hypotheses, references, strict=True))
    # `force` only silences a warning about corpora that come tokenised.
    corpus_bleu = sacrebleu.corpus_bleu(hypotheses, [references], force=True).score
    return {
        "bleu": min(corpus_bleu, 100.0),  # a perfect score can round to just above
        "bleu1": sum(bleu1(*pair) for pair in pairs) / len(pairs),
        "exact_match": sum(said.split() == wanted.split() for said, wanted in pairs) / len(pairs),
    }
