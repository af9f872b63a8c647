"""The results as one self-contained HTML page, with its explanation of each probe and score."""

import base64
import difflib
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from lvae_jax.probes.report import figures


class GlossaryEntry(NamedTuple):
    title: str
    reading: str
    scale: tuple[float, float] | None = (0, 1)
    """The ends of a score's bar; None for from 0 to the largest figure."""


PROBE_GLOSSARY = {
    "reconstruction": GlossaryEntry(
        "Reconstruction",
        "Whether a sentence comes back from its vector. Everything else that decodes relies on it.",
    ),
    "codes": GlossaryEntry("Codes", "The words and roles that the commonest codes stand for."),
    "groups": GlossaryEntry(
        "Groups",
        "What each group of the latent knows. Syntax should lead on trees, and semantic on words "
        "and similarity.",
    ),
    "dimensions": GlossaryEntry(
        "Dimensions", "What each dimension carries. One with a KL near 0 is not used."
    ),
    "disentanglement": GlossaryEntry(
        "Disentanglement",
        "Whether separate factors have separate dimensions. Higher is better for all eight scores.",
    ),
    "clusters": GlossaryEntry(
        "Clusters",
        "Whether sentences with the same label lie together. Classes are balanced, and each "
        "sentence is scored while held out. Distances on a map are only a hint.",
    ),
    "interpolation": GlossaryEntry(
        "Interpolation", "What lies between two sentences, on a straight path and on an arc."
    ),
    "arithmetic": GlossaryEntry(
        "Arithmetic",
        "Whether what A, B and C share survives A + B, A - B, their average and A - B + C. In the "
        "control, B and C are any sentences. A difference should lose it.",
    ),
    "edits": GlossaryEntry(
        "Edits",
        "Whether one role can be given new content while the rest stays. Success is judged by "
        "the data's own spans, and not by the labeller that chose among the candidates.",
    ),
    "traversal": GlossaryEntry(
        "Traversal",
        "What changes along one dimension, on a Brownian walk, which drifts away, and on an "
        "Ornstein-Uhlenbeck walk, which is drawn back.",
    ),
    "linguistic": GlossaryEntry(
        "Linguistic properties",
        "The held-out accuracy of a linear classifier. It means something only above the controls.",
    ),
    "similarity": GlossaryEntry(
        "Similarity", "Whether near vectors are sentences that people find alike."
    ),
    "meaning": GlossaryEntry(
        "Meaning",
        "Whether vectors of ordinary English can be read back, averaged and added. Neither a copy "
        "of the tokens nor a lookup of training sentences passes all of these.",
    ),
}

_CLASSIFIERS = {"knn": "Nearest neighbours", "bayes": "Naive Bayes", "svm": "Linear SVM"}
_OF_CLASSIFIERS = {
    "accuracy": "The share of sentences given the right class. Higher: better separated.",
    "precision": "How often a named class is right, averaged over classes. Higher is better.",
    "recall": "How much of a class is found, averaged over classes. Higher: denser clusters.",
    "f1": "The balance of precision and recall, averaged over classes. Higher is better.",
}

SCORE_GLOSSARY = {
    "bleu1": GlossaryEntry(
        "BLEU-1", "The share of words that come back, in any order. Higher is better."
    ),
    "exact_match": GlossaryEntry(
        "Exact", "The share of sentences that come back whole. Higher is better."
    ),
    "word_purity": GlossaryEntry(
        "Word purity", "The share of a code's uses that are its commonest word."
    ),
    "role_purity": GlossaryEntry(
        "Role purity", "The share of a code's uses that are its commonest role."
    ),
    "z_diff": GlossaryEntry(
        "z-diff", "How often differences within pairs reveal the factor they share."
    ),
    "z_min_var": GlossaryEntry(
        "z-min-var", "How often a group's stillest dimension reveals its factor."
    ),
    "mig": GlossaryEntry(
        "MIG", "How much more a factor's best dimension tells than its second best."
    ),
    "modularity": GlossaryEntry(
        "Modularity", "Whether each dimension tells of one factor only. Noise can score high."
    ),
    "explicitness": GlossaryEntry(
        "Explicitness", "How well a linear model reads factors; 0.5 is chance."
    ),
    "disentanglement": GlossaryEntry(
        "Disentanglement", "Whether trees use a dimension for one factor."
    ),
    "completeness": GlossaryEntry(
        "Completeness", "Whether trees read a factor from one dimension."
    ),
    "informativeness": GlossaryEntry(
        "Informativeness", "How often those trees are right on new sentences."
    ),
    **{
        f"{key}_{measure}": GlossaryEntry(f"{name}: {measure.replace('f1', 'F1')}", reading)
        for key, name in _CLASSIFIERS.items()
        for measure, reading in _OF_CLASSIFIERS.items()
    },
    "cone_auc": GlossaryEntry(
        "Cone", "How often a member points nearer its class's axis than an outsider; 0.5 is chance."
    ),
    "cone_angle": GlossaryEntry(
        "Cone angle", "Degrees between a member and its class's axis. Lower is tighter.", (0, 120)
    ),
    "smoothness": GlossaryEntry(
        "Smoothness", "The direct distance over the distance walked. 1 is no detour, or one jump."
    ),
    "largest_step": GlossaryEntry(
        "Largest step", "Its share of the path. Lower is better; 1 is one jump."
    ),
    "distinct": GlossaryEntry(
        "Distinct sentences", "Of 11 points. Two means a single jump.", (0, 11)
    ),
    "quality": GlossaryEntry(
        "Quality",
        "A language model's loss a token on inner sentences. Far above the ends' is garbled.",
        None,
    ),
    "word_kept": GlossaryEntry(
        "Word kept", "How often the shared word appears, by word match, in any role."
    ),
    "role_kept": GlossaryEntry(
        "Role kept", "How often the labeller finds the shared content in its role."
    ),
    "success": GlossaryEntry(
        "Success", "How often the role changed as asked and every other word stayed."
    ),
    "first_success": GlossaryEntry("First candidate", "How often that needed no search."),
    "verified": GlossaryEntry("Verified", "How often an edit passed its own check."),
    "wrongly_verified": GlossaryEntry(
        "Wrongly verified", "The share of those that failed. Lower is better."
    ),
    "length": GlossaryEntry("Length", "Which of up to six bands the number of words falls in."),
    "tree_depth": GlossaryEntry("Tree depth", "How deep the sentence's tree is."),
    "depth_f1": GlossaryEntry(
        "Tree depth, F1", "The same, averaged over depths so that rare ones count."
    ),
    "tree_distance": GlossaryEntry(
        "Tree distance", "The rank correlation of distances with tree edit distances.", (-1, 1)
    ),
    "cluster_error": GlossaryEntry(
        "k-means error", "The share of variance that ten clusters leave. Lower is tighter."
    ),
    "top_constituents": GlossaryEntry(
        "Top constituents", "Which phrases stand right under the root."
    ),
    "tense": GlossaryEntry("Tense", "The tense of the main clause."),
    "number": GlossaryEntry("Number", "Whether the subject is singular or plural."),
    "word_content": GlossaryEntry(
        "Word content", "Which of up to twenty fairly common words it holds."
    ),
    "analogy": GlossaryEntry(
        "Exact", "How often A - B + C decodes to exactly the expected sentence."
    ),
    "form": GlossaryEntry(
        "Exact", "How often the mean difference of other pairs gives exactly this form."
    ),
    "midpoint": GlossaryEntry(
        "Passed", "How often an average is new, fluent and between its two ends."
    ),
    "new": GlossaryEntry("New", "How often its word overlap with each end is at most 0.8."),
    "fluent": GlossaryEntry(
        "Fluent", "How often the output reads about as well as its inputs, by GPT-2."
    ),
    "between": GlossaryEntry(
        "Between", "How often it is nearer to each end than they are to each other."
    ),
    "nearness": GlossaryEntry(
        "Nearness", "The cosine of input and output under another model.", (-1, 1)
    ),
    "grammatical": GlossaryEntry(
        "Grammatical", "The share that a proxy accepts; some real text fails it."
    ),
    "spearman": GlossaryEntry(
        "Spearman correlation", "Of cosines with people's scores. Higher is better.", (-1, 1)
    ),
}


_FINER_MEASURES = ("_precision", "_recall", "_f1")


def render(results: figures.Results, drawn: Mapping[str, Figure]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(changes=word_diff, score_groups=score_groups, place=_bar_position)
    environment.filters.update(figure=format_score, tenths="{:z.1f}".format)
    style, script = (
        (files(__package__) / "templates" / name).read_text(encoding="utf-8")
        for name in ("report.css", "map.js")
    )
    models = results["models"]
    asked = {name for model in models for name in (*model["probes"], *model["skipped"])}
    return environment.get_template("report.html.jinja").render(
        results=results,
        models=models,
        probes={name: entry for name, entry in PROBE_GLOSSARY.items() if name in asked},
        images={
            name: _base64(figures.figure_bytes(figure, "svg")) for name, figure in drawn.items()
        },
        style=style,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def format_score(value: float) -> str:
    return (
        f"{value:.3f}"
        if abs(value) < 1.5
        else f"{value:.2f}"
        if abs(value) < 20
        else f"{value:.1f}"
    )


def word_diff(before: str, after: str) -> list[tuple[str, str]]:
    """The words of `after` in runs that are `same` or `new`; an empty run where some `went`."""
    old, new = before.split(), after.split()
    kinds = {"equal": "same", "delete": "went"}
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(kinds.get(edit, "new"), " ".join(new[start:end])) for edit, _, _, start, end in edits]


def score_groups(models: list[dict[str, Any]], probe: str) -> dict[str, list[dict[str, Any]]]:
    """By group, a row for each score that any of the models has."""
    scores = [model["probes"].get(probe, {}).get("scores", {}) for model in models]
    groups: dict[str, list[dict[str, Any]]] = {}
    for key in dict.fromkeys(key for found in scores for key in found):
        group, _, measure = key.rpartition("/")
        entry, cells = SCORE_GLOSSARY[measure], [found.get(key) for found in scores]
        largest = max(max(cell["high"], cell["random"] or 0) for cell in cells if cell)
        groups.setdefault(group, []).append(
            {
                "key": key,
                "entry": entry,
                "cells": cells,
                "scale": entry.scale or (0, 1.1 * largest or 1),
                "finer": measure.endswith(_FINER_MEASURES),
            }
        )
    return groups


def _bar_position(value: float, scale: tuple[float, float]) -> float:
    """A value's place along a bar, as a percentage."""
    return round(100 * min(max((value - scale[0]) / (scale[1] - scale[0]), 0), 1), 1)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
