"""What the report says of each probe and each score."""

from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    reading: str
    scale: tuple[float, float] | None = (0, 1)
    """The ends of a score's bar; None for from 0 to the largest figure."""


PROBES = {
    "reconstruction": Entry(
        "Reconstruction",
        "Whether a sentence comes back from its vector. Everything else that decodes relies on it.",
    ),
    "codes": Entry("Codes", "The words and roles that the commonest codes stand for."),
    "groups": Entry(
        "Groups",
        "What each group of the latent knows. Syntax should lead on trees, and semantic on words "
        "and similarity.",
    ),
    "dimensions": Entry(
        "Dimensions", "What each dimension carries. One with a KL near 0 is not used."
    ),
    "disentanglement": Entry(
        "Disentanglement",
        "Whether separate factors have separate dimensions. Higher is better for all eight scores.",
    ),
    "clusters": Entry(
        "Clusters",
        "Whether sentences with the same label lie together. Classes are balanced, and each "
        "sentence is scored while held out. Distances on a map are only a hint.",
    ),
    "interpolation": Entry(
        "Interpolation", "What lies between two sentences, on a straight path and on an arc."
    ),
    "arithmetic": Entry(
        "Arithmetic",
        "Whether what A, B and C share survives A + B, A - B, their average and A - B + C. In the "
        "control, B and C are any sentences. A difference should lose it.",
    ),
    "edits": Entry(
        "Edits",
        "Whether one role can be given new content while the rest stays. Success is judged by "
        "the data's own spans, and not by the labeller that chose among the candidates.",
    ),
    "traversal": Entry(
        "Traversal",
        "What changes along one dimension, on a Brownian walk, which drifts away, and on an "
        "Ornstein-Uhlenbeck walk, which is drawn back.",
    ),
    "linguistic": Entry(
        "Linguistic properties",
        "The held-out accuracy of a linear classifier. It means something only above the controls.",
    ),
    "similarity": Entry("Similarity", "Whether near vectors are sentences that people find alike."),
    "meaning": Entry(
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

SCORES = {
    "bleu1": Entry("BLEU-1", "The share of words that come back, in any order. Higher is better."),
    "exact_match": Entry("Exact", "The share of sentences that come back whole. Higher is better."),
    "word_purity": Entry("Word purity", "The share of a code's uses that are its commonest word."),
    "role_purity": Entry("Role purity", "The share of a code's uses that are its commonest role."),
    "z_diff": Entry("z-diff", "How often differences within pairs reveal the factor they share."),
    "z_min_var": Entry("z-min-var", "How often a group's stillest dimension reveals its factor."),
    "mig": Entry("MIG", "How much more a factor's best dimension tells than its second best."),
    "modularity": Entry(
        "Modularity", "Whether each dimension tells of one factor only. Noise can score high."
    ),
    "explicitness": Entry("Explicitness", "How well a linear model reads factors; 0.5 is chance."),
    "disentanglement": Entry("Disentanglement", "Whether trees use a dimension for one factor."),
    "completeness": Entry("Completeness", "Whether trees read a factor from one dimension."),
    "informativeness": Entry(
        "Informativeness", "How often those trees are right on new sentences."
    ),
    **{
        f"{key}_{measure}": Entry(f"{name}: {measure.replace('f1', 'F1')}", reading)
        for key, name in _CLASSIFIERS.items()
        for measure, reading in _OF_CLASSIFIERS.items()
    },
    "cone_auc": Entry(
        "Cone", "How often a member points nearer its class's axis than an outsider; 0.5 is chance."
    ),
    "cone_angle": Entry(
        "Cone angle", "Degrees between a member and its class's axis. Lower is tighter.", (0, 120)
    ),
    "smoothness": Entry(
        "Smoothness", "The direct distance over the distance walked. 1 is no detour, or one jump."
    ),
    "largest_step": Entry("Largest step", "Its share of the path. Lower is better; 1 is one jump."),
    "distinct": Entry("Distinct sentences", "Of 11 points. Two means a single jump.", (0, 11)),
    "quality": Entry(
        "Quality",
        "A language model's loss a token on inner sentences. Far above the ends' is garbled.",
        None,
    ),
    "word_kept": Entry(
        "Word kept", "How often the shared word appears, by word match, in any role."
    ),
    "role_kept": Entry("Role kept", "How often the labeller finds the shared content in its role."),
    "success": Entry("Success", "How often the role changed as asked and every other word stayed."),
    "first_success": Entry("First candidate", "How often that needed no search."),
    "verified": Entry("Verified", "How often an edit passed its own check."),
    "wrongly_verified": Entry(
        "Wrongly verified", "The share of those that failed. Lower is better."
    ),
    "length": Entry("Length", "Which of up to six bands the number of words falls in."),
    "tree_depth": Entry("Tree depth", "How deep the sentence's tree is."),
    "depth_f1": Entry("Tree depth, F1", "The same, averaged over depths so that rare ones count."),
    "tree_distance": Entry(
        "Tree distance", "The rank correlation of distances with tree edit distances.", (-1, 1)
    ),
    "cluster_error": Entry(
        "k-means error", "The share of variance that ten clusters leave. Lower is tighter."
    ),
    "top_constituents": Entry("Top constituents", "Which phrases stand right under the root."),
    "tense": Entry("Tense", "The tense of the main clause."),
    "number": Entry("Number", "Whether the subject is singular or plural."),
    "word_content": Entry("Word content", "Which of up to twenty fairly common words it holds."),
    "analogy": Entry("Exact", "How often A - B + C decodes to exactly the expected sentence."),
    "form": Entry("Exact", "How often the mean difference of other pairs gives exactly this form."),
    "midpoint": Entry("Passed", "How often an average is new, fluent and between its two ends."),
    "new": Entry("New", "How often its word overlap with each end is at most 0.8."),
    "fluent": Entry("Fluent", "How often the output reads about as well as its inputs, by GPT-2."),
    "between": Entry("Between", "How often it is nearer to each end than they are to each other."),
    "nearness": Entry("Nearness", "The cosine of input and output under another model.", (-1, 1)),
    "grammatical": Entry("Grammatical", "The share that a proxy accepts; some real text fails it."),
    "spearman": Entry(
        "Spearman correlation", "Of cosines with people's scores. Higher is better.", (-1, 1)
    ),
}
