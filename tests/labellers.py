"""A treebank of `SENTENCES`, and tiny labellers that have learned it by heart."""

from lvae_jax.models.word_heads import TreebankSentence
from lvae_jax.nn.sharding import Layout
from lvae_jax.runtime.annotators.labeller import write_adapter
from lvae_jax.runtime.annotators.treebank import labeller_config
from lvae_jax.runtime.storage.load import read_stored
from lvae_jax.semantics import Frame, Roles, Tree
from lvae_jax.training.loop import RunOptions
from lvae_jax.training.tasks.treebank import TreebankTask
from lvae_jax.training.train import run_task

SUBJECTS = [
    "(NNS cats)",
    "(JJ old) (NNS dogs)",
    "(DT the) (JJ tall) (NNS farmers)",
    "(NNS birds)",
]
PREDICATES = {
    "(VBP sleep)": ["B-V"],
    "(VBP need) (NP (NN water))": ["B-V B-ARG1"],
    "(VBP eat) (NP (NNS seeds)) (PP (IN in) (NP (NN winter)))": [
        "B-V B-ARG1 B-ARGM-TMP I-ARGM-TMP"
    ],
    "(VBP do) (RB not) (VP (VB like) (NP (JJ loud) (NN music)))": [
        "B-V O O O O",
        "O B-ARGM-NEG B-V B-ARG1 I-ARG1",
    ],
}


def gold(subject, predicate):
    tree, frames = Tree.parse(f"(TOP (S (NP {subject}) (VP {predicate})))"), []
    for own in PREDICATES[predicate]:
        agent = ["B-ARG0", "I-ARG0", "I-ARG0"] if own != "B-V O O O O" else ["O"] * 3
        tags = agent[: subject.count("(")] + own.split()
        frames.append(Frame(tree.words, tags.index("B-V"), tags))
    return TreebankSentence(tree, Roles(tree.words, frames))


TREEBANK = [gold(subject, predicate) for subject in SUBJECTS for predicate in PREDICATES]


def train_tiny_labeller(layer, folder):
    common = {"encoder.layers": 1, "encoder.states": [0, -1], "max_length": 32, "head.depth": 1}
    common |= {"head.width": 32, "head.cells": 16, "head.dropout": 0.05}
    own = {
        "roles": {"head.frame_width": 32, "head.frame_cells": 8},
        "tree": {"head.span_width": 32},
    }
    config = labeller_config(layer, TREEBANK, "tiny").with_settings(common | own[layer])
    config = config.with_training(steps=120, buckets=1, learning_rate=0.02, warmup_steps=5)
    task = TreebankTask(config, TREEBANK, TREEBANK)
    run_task(lambda: task, folder / layer, RunOptions(checkpoint_every=120))
    spec, weights, *_ = read_stored(folder / layer, Layout.parse())
    write_adapter(folder / f"{layer}.safetensors", spec, weights, "generated")
    return folder
