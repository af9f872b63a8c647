"""What each group of a latent knows of form and of meaning, and what the two share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lvae_jax.data.annotations import TreeError, TreeKind, has_tree, trees_of
from lvae_jax.metrics import latent
from lvae_jax.metrics.score import Score, bootstrap, random_codes
from lvae_jax.probes.latent_space import Codes
from lvae_jax.probes.suite.context import ProbeContext, ProbeResult, UnsupportedProbeError
from lvae_jax.probes.suite.linguistic import (
    TEST,
    classes_of,
    held_out_predictions,
    split_of_rows,
    word_content,
)
from lvae_jax.probes.suite.similarity import cosines, scored_pairs, spearman
from lvae_jax.semantics.trees import Tree, tree_distance

FEWEST_SENTENCES, TREE_PAIRS, MOST_NODES = 20, 400, 4096
_LARGEST_COMPARED = 100  # nodes; the distance's cost grows with their fourth power
_BETWEEN: dict[str, Callable[[Codes, Codes], float]] = {
    "shared_information": latent.shared_information,
    "gaussian_kl": latent.gaussian_kl,
    "wasserstein": latent.gaussian_wasserstein,
}


def groups(case: ProbeContext) -> ProbeResult:
    if not (spans := case.subject.groups):
        raise UnsupportedProbeError("its latent is one group")
    if len(case.codes) < FEWEST_SENTENCES:
        raise UnsupportedProbeError(f"it needs {FEWEST_SENTENCES} sentences")
    finding, trees = ProbeResult(), _trees(case)
    for add in (_score_classifiers, _score_tree_distance, _score_similarity):
        try:
            add(case, trees, finding)
        except UnsupportedProbeError as error:
            finding.notes.append(f"{error}.")
    for name, span in spans.items():
        found, by_chance = (
            latent.cluster_errors(x[:, span], case.study.seed) for x in (case.codes, case.noise)
        )
        finding.scores[f"{name}/cluster_error"] = case.mean(found, by_chance, bounds=(0, np.inf))
    two = dict(list(spans.items())[:2])
    both, of_noise = ([x[:, span] for span in two.values()] for x in (case.codes, case.noise))
    between = {name: measure(*both) for name, measure in _BETWEEN.items()}
    between["shared_information_of_noise"] = latent.shared_information(*of_noise)
    finding.details["between"] = between
    finding.notes.append(
        "Between {} and {}: mutual information {:.1f} nats, KL {:.1f} nats and Wasserstein "
        "distance {:.2f}. Independent random codes seem to share {:.1f} nats on this many "
        "sentences.".format(*two, *between.values())
    )
    finding.scores = dict(sorted(finding.scores.items()))
    return finding


def _trees(case: ProbeContext) -> list[Tree]:
    examples = case.study.examples
    kinds: list[TreeKind] = ["expression", "constituency"]
    kind = next((kind for kind in kinds if all(has_tree(x, kind) for x in examples)), None)
    return list(trees_of(examples, kind, MOST_NODES)) if kind else []


def _score_classifiers(case: ProbeContext, trees: list[Tree], finding: ProbeResult) -> None:
    from sklearn.metrics import f1_score

    macro_f1 = functools.partial(f1_score, average="macro", zero_division=0)
    values: dict[str, Any] = {"word_content": word_content(case.study.examples)}
    values["tree_depth"] = [str(tree.depth) for tree in trees] or [None] * len(case.codes)
    parts, tasks = split_of_rows(len(case.codes)), {}
    for name, own in values.items():
        if (classes := classes_of(own)) is None:
            finding.notes.append(f"{name} is skipped: too few sentences show it.")
        else:
            tasks[name] = classes
    for group, span in case.subject.groups.items() if tasks else ():
        true = np.transpose(list(tasks.values()))
        found, of_noise = (held_out_predictions(x[:, span], true) for x in (case.codes, case.noise))
        for (name, classes), (guess, _), (by_chance, _) in zip(
            tasks.items(), found, of_noise, strict=True
        ):
            wanted = classes[(classes >= 0) & (parts == TEST)]
            majority = np.bincount(classes[(classes >= 0) & (parts == 0)]).argmax()
            controls = {"majority": float((wanted == majority).mean())}
            right = guess == wanted, by_chance == wanted
            finding.scores[f"{group}/{name}"] = case.mean(*right, controls=controls)
            if name == "tree_depth":
                drawn = bootstrap(macro_f1, case.study.random("F1"), wanted, guess)
                finding.scores[f"{group}/depth_f1"] = Score.of(
                    drawn, macro_f1(wanted, by_chance), (0, 1)
                )


def _score_tree_distance(case: ProbeContext, trees: list[Tree], finding: ProbeResult) -> None:
    small = [
        row for row, x in enumerate(trees) if sum(1 for _ in x.subtrees()) <= _LARGEST_COMPARED
    ]
    if len(small) < FEWEST_SENTENCES:
        raise UnsupportedProbeError("tree_distance is skipped: it needs trees")
    order = case.study.random("tree pairs").permutation(small)
    pairs = order[: 2 * min(len(order) // 2, TREE_PAIRS)].reshape(-1, 2)
    edits = np.array([tree_distance(trees[a], trees[b]) for a, b in pairs])

    def apart(codes: Codes) -> np.ndarray:
        return np.linalg.norm(codes[pairs[:, 0]] - codes[pairs[:, 1]], axis=1)

    _correlate(case, "tree_distance", edits, case.codes, apart, finding)


def _score_similarity(case: ProbeContext, trees: list[Tree], finding: ProbeResult) -> None:
    try:
        judged, texts, rows = scored_pairs(case)
        codes = case.subject.encode(texts)
    except (UnsupportedProbeError, TreeError) as error:
        raise UnsupportedProbeError(f"similarity is skipped: {error}") from error
    _correlate(case, "spearman", judged, codes, lambda own: cosines(own[rows]), finding)
    finding.notes.append(f"Similarity is on {len(judged):,} pairs: {case.study.pairs_name}.")


def _correlate(
    case: ProbeContext,
    name: str,
    wanted: np.ndarray,
    codes: Codes,
    of_pairs: Callable[[Codes], np.ndarray],
    finding: ProbeResult,
) -> None:
    for group, span in case.subject.groups.items():
        random = case.study.random(name)
        drawn = bootstrap(spearman, random, wanted, of_pairs(codes[:, span]))
        chance = spearman(wanted, of_pairs(random_codes(codes[:, span], random)))
        finding.scores[f"{group}/{name}"] = Score.of(drawn, chance, (-1, 1))
