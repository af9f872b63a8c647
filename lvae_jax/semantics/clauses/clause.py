"""The parts of a clause: its noun phrases, its subject and verbs, and their agreement."""

import dataclasses
import re
from collections.abc import Iterator
from functools import cached_property

from lvae_jax.semantics.clauses.tree_editing import (
    QUESTIONS,
    Path,
    child_labels,
    children_with_paths,
    content_children,
    leaf,
    leaves,
    lower_text,
    lower_words,
    phrase,
    strip_punctuation,
    subtree_at,
)
from lvae_jax.semantics.morphology import inflect, lemma
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

DAYS = word_set("monday tuesday wednesday thursday friday saturday sunday day date weekend")
_MONTHS = word_set(
    "january february march april may june july august september october november december"
    " jan. feb. aug. sept. oct. nov. dec."
)
_TIMES = word_set(
    "spring summer autumn fall winter season morning afternoon evening night noon midnight dawn"
    " dusk sunrise sunset today tonight yesterday tomorrow moment minute hour week month year"
    " decade century era period past future o'clock am pm a.m. p.m. breakfast lunch dinner"
).union(DAYS, _MONTHS)
_PLACES = word_set(
    "airport area bank bar beach bedroom bridge building cafe campus cave church city classroom"
    " coast country desert factory farm field forest garage garden hall harbour hill hive home"
    " hospital hotel house island kitchen lab laboratory lake library market meadow mountain museum"
    " ocean office park pond region restaurant river road room school sea shop shore sky station"
    " store street town university valley village wood yard zoo"
)
_QUANTIFIERS = word_set(
    "every each all any no none neither few most only everyone everybody everything anyone anybody"
    " anything nobody nothing noone whatever whoever"
)
_AMOUNTS = word_set("many several few much lots dozens hundreds thousands millions")
_PLURAL_WORDS = word_set("we us they them you these those both many several few all people")
_VOWEL_SOUND = re.compile(r"(?!uni|u\.|u[sk]\b|us[eu]|eu|one)[aeiou]|hour|honest|honou?r")
_MODIFIERS = frozenset({"SBAR", "VP", "RRC", "PRN", ",", ":", "-LRB-"})

FINITE = frozenset({"VBZ", "VBP", "VBD", "MD"})
_NEGATIVE = word_set(
    "not n't nt never no none nobody nothing nowhere neither nor hardly barely scarcely rarely"
    " seldom only cannot lack lacks lacked"
)
_FLOATING = ("all", "both", "each", "self", "selves")

THIS = phrase("NP", leaf("DT", "this"))
_CONTRACTIONS = {"'re": "are", "'m": "am", "'ve": "have", "'ll": "will", "'d": "would", "'s": "is"}


def base_noun_phrase(noun_phrase: Tree) -> Tree:
    """The innermost phrase that holds the head: "the cat" of "the cat on the mat"."""
    while (below := content_children(noun_phrase)) and below[0].label == "NP":
        if child_labels(below[0]).endswith("POS"):
            break
        noun_phrase = below[0]
    return noun_phrase


def head(noun_phrase: Tree) -> Tree:
    words = leaves(base_noun_phrase(noun_phrase)) or [leaf("NN", "-")]
    direct = [x for x in base_noun_phrase(noun_phrase).branches if x.label.startswith("NN")]
    return (direct or words)[-1]


def head_lemma(noun_phrase: Tree) -> str:
    noun = head(noun_phrase)
    return lemma(lower_text(noun), noun.label)


def is_plural(noun_phrase: Tree) -> bool:
    for node in (noun_phrase, base_noun_phrase(noun_phrase)):
        if any(x.label == "CC" and lower_text(x) == "and" for x in node.branches):
            return True
    noun = head(noun_phrase)
    if noun.label == "CD":
        return lower_text(noun) not in ("one", "1") and not is_time(noun_phrase)
    return noun.label in ("NNS", "NNPS") or lower_text(noun) in _PLURAL_WORDS


def is_name(noun_phrase: Tree) -> bool:
    tags = {node.label for node in leaves(noun_phrase)} - {"HYPH", "``", "''"}
    return bool(tags) and tags <= {"NNP", "NNPS"}


def is_time(noun_phrase: Tree) -> bool:
    noun = head_lemma(noun_phrase)
    return noun in _TIMES or bool(re.fullmatch(r"(1\d|20)\d\ds?|\d\d?:\d\d", noun))


def is_place(noun_phrase: Tree) -> bool:
    return head_lemma(noun_phrase) in _PLACES


def is_quantified(noun_phrase: Tree) -> bool:
    words = lower_words(base_noun_phrase(noun_phrase))
    return words[:2] != ["a", "few"] and not _QUANTIFIERS.isdisjoint(words)


def is_definite(noun_phrase: Tree) -> bool:
    words = leaves(base_noun_phrase(noun_phrase))
    return head(noun_phrase).label in ("NNP", "NNPS", "PRP") or any(
        x.label in ("PRP$", "POS") or lower_text(x) in ("the", "this", "that", "these", "those")
        for x in words
    )


def is_bare(noun_phrase: Tree) -> bool:
    """Whether it has no determiner or number, as in "cold water" and "bees"."""
    words = leaves(base_noun_phrase(noun_phrase))
    return not is_definite(noun_phrase) and not any(
        x.label in ("DT", "PDT", "CD", "$") or lower_text(x) in _AMOUNTS for x in words
    )


def with_determiner(noun_phrase: Tree, word: str) -> Tree:
    """The phrase with `word` for its article, or before it if it has none."""
    first, *rest = noun_phrase.branches or [noun_phrase]
    if base_noun_phrase(noun_phrase) is not noun_phrase and first.label == "NP":
        return phrase("NP", with_determiner(first, word), *rest)
    kept = (
        rest if lower_text(first) in ("a", "an", "some", "the", "this") and rest else [first, *rest]
    )
    if word == "a" and _VOWEL_SOUND.match(lower_text(*kept)):
        word = "an"
    return phrase("NP", leaf("DT", word), *kept)


def referring_expression(noun_phrase: Tree, *, restricted: bool = False) -> Tree:
    """How a second sentence refers back: "a bee, which hums" becomes "this bee".

    "Bees" and "the bee" are repeated as they are, unless a modifier has `restricted` them.
    """
    short = strip_punctuation(_without_modifiers(noun_phrase))
    words = lower_words(short)
    indefinite = words[:1] in (["a"], ["an"], ["some"]) and words[1:2] not in (["of"], [])
    counted = head(short).label == "NNS" and leaves(short)[0].label == "CD"
    if words[1:2] in (["few"], ["lot"], ["couple"]) or "POS" in base_noun_phrase(short).tags:
        return short
    common = is_bare(short) or (words[:1] == ["the"] and head(short).label in ("NN", "NNS"))
    if indefinite or counted or (restricted and common):
        return with_determiner(short, "these" if is_plural(short) else "this")
    return short


def _without_modifiers(node: Tree) -> Tree:
    """Less the clauses and asides that get sentences of their own."""
    below = node.branches
    if node.label not in ("NP", "PP") or not below or any(x.label == "CC" for x in below):
        return node
    if below[0].label == "NP":
        below = below[: next((i for i, x in enumerate(below) if x.label in _MODIFIERS), None)]
    return phrase(node.label, *map(_without_modifiers, below))


def is_verb(tree: Tree) -> bool:
    return tree.is_preterminal and (tree.label.startswith("VB") or tree.label in ("MD", "TO"))


def base_form(verb: Tree) -> str:
    return lemma(lower_text(verb), verb.label)


def first_verb(tree: Tree) -> Tree | None:
    """The verb that a clause or verb phrase opens with, which bears its tense if it has one."""
    for child in tree.branches:
        if is_verb(child):
            return child
        if child.label == "VP":
            return first_verb(child)
    return None


def verb_tag(tree: Tree) -> str:
    verb = first_verb(tree)
    return verb.label if verb else ""


def is_coordination(tree: Tree) -> bool:
    return any(child.label in ("CC", "CONJP") for child in tree.branches[1:])


def is_independent_clause(tree: Tree) -> bool:
    """Whether this is a statement, an imperative or a question, and not a fragment of one."""
    if tree.label != "S":
        return tree.label in QUESTIONS | {"SINV"} and not tree.is_preterminal
    if not any(child.label == "VP" for child in tree.branches):
        return any(map(is_independent_clause, tree.branches))
    return verb_tag(tree) in FINITE or Clause(tree).is_imperative


def is_statement(tree: Tree) -> bool:
    """Whether this has a subject and a tensed verb, or joins clauses of which the first has."""
    clause = Clause(tree)
    if clause.predicate_path:
        return verb_tag(tree) in FINITE and any(x.label in ("NP", "S") for _, x in clause.opening)
    return tree.label == "S" and any(map(is_statement, tree.branches[:2]))


@dataclasses.dataclass(frozen=True)
class Clause:
    """A tree read as a clause. Only an S over a verb phrase has a subject and dependents."""

    tree: Tree

    @cached_property
    def predicate_path(self) -> Path | None:
        found = (path for path, child in children_with_paths(self.tree) if child.label == "VP")
        return next(found, None) if self.tree.label == "S" else None

    @cached_property
    def opening(self) -> list[tuple[Path, Tree]]:
        """What comes before the verb phrase, with the subject."""
        return [x for x in children_with_paths(self.tree) if x[0] < (self.predicate_path or ())]

    @cached_property
    def subject_path(self) -> Path | None:
        found = [(path, child) for path, child in self.opening if child.label == "NP"]
        if len(found) > 1 and (
            is_time(found[-1][1]) or lower_text(found[-1][1]).endswith(_FLOATING)
        ):
            found.pop()
        return found[-1][0] if found else None

    @property
    def subject(self) -> Tree | None:
        return subtree_at(self.tree, self.subject_path) if self.subject_path else None

    @property
    def is_imperative(self) -> bool:
        return verb_tag(self.tree) == "VB" and self.subject is None

    @cached_property
    def fronted(self) -> list[tuple[Path, Tree]]:
        """The phrases before the subject, or before the verb of an imperative."""
        if self.subject_path:
            return [x for x in self.opening if x[0] < self.subject_path]
        return self.opening if self.is_imperative else []

    @cached_property
    def verb_phrases(self) -> list[tuple[Path, Tree]]:
        """The verb phrases from the first auxiliary's down to the main verb's or a coordination."""
        found, path = [], self.predicate_path
        while path:
            node = subtree_at(self.tree, path)
            found.append((path, node))
            below = [x for x, child in children_with_paths(node, path) if child.label == "VP"]
            path = below[0] if len(below) == 1 and not is_coordination(node) else None
        return found

    @cached_property
    def dependents(self) -> list[tuple[Path, Tree]]:
        """The phrases that follow the verbs, in order."""
        if not self.predicate_path:
            return []
        found = [x for path, node in self.verb_phrases for x in children_with_paths(node, path)]
        found += [x for x in children_with_paths(self.tree) if x[0] > self.predicate_path]
        phrases = [x for x in found if not x[1].is_preterminal and x[1].label != "VP"]
        return sorted(phrases, key=lambda x: x[0])

    @cached_property
    def verb(self) -> str:
        """The main verb's dictionary form. Of coordinated verbs, the last one's."""
        node = self.verb_phrases[-1][1] if self.verb_phrases else None
        while node and (below := [x for x in node.branches if x.label == "VP" or is_verb(x)]):
            node = below[-1]
        return base_form(node) if node and is_verb(node) else ""

    @property
    def is_passive(self) -> bool:
        if len(self.verb_phrases) < 2 or verb_tag(self.verb_phrases[-1][1]) != "VBN":
            return False
        auxiliary = first_verb(self.verb_phrases[-2][1])
        return auxiliary is not None and base_form(auxiliary) in ("be", "get")

    @property
    def is_elliptical(self) -> bool:
        """Whether it breaks off at an auxiliary, as "Ann did not" does, and so needs another."""
        auxiliary = self.verb in ("be", "do", "have") or (
            bool(self.verb_phrases) and verb_tag(self.verb_phrases[-1][1]) in ("MD", "TO")
        )
        remaining = (lower_text(x) for _, x in self.dependents)
        return auxiliary and all(x in ("too", "never", "not", "so", "either") for x in remaining)

    @cached_property
    def tense(self) -> str:
        """The tag of the tensed verb, or of the first clause's if there are several."""
        tags = (x.label for x in leaves(self.tree) if x.label in FINITE)
        return verb_tag(self.tree) or next(tags, "")

    @cached_property
    def is_negative(self) -> bool:
        """Whether a word such as "not" or "only" makes it unsafe to leave anything out."""
        return not _NEGATIVE.isdisjoint(lower_words(*self._own_words(self.tree)))

    @property
    def has_quantified_subject(self) -> bool:
        """Whether the subject is such as "every bee", which a second sentence cannot take up."""
        return self.subject is not None and is_quantified(self.subject)

    def _own_words(self, node: Tree) -> Iterator[Tree]:
        for child in content_children(node):
            if child.is_preterminal:
                yield child
            elif child.label not in ("S", "SBAR"):
                yield from self._own_words(child)

    def before(self, path: Path) -> list[Tree]:
        """The dependents that come between the main verb and the one at `path`."""
        if not self.verb_phrases:
            return []
        main, node = self.verb_phrases[-1]
        start = next((x for x, child in children_with_paths(node, main) if is_verb(child)), main)
        return [child for x, child in self.dependents if start < x < path]


def finite_form(verb: str, subject: Tree, tense: str) -> Tree:
    """The verb's form for this subject, in the past if `tense` is VBD and else in the present."""
    plural, speaker = is_plural(subject), lower_text(subject) == "i"
    if tense == "VBD":
        return leaf("VBD", "were" if verb == "be" and plural else inflect(verb, "VBD"))
    if verb == "be" and speaker:
        return leaf("VBP", "am")
    tag = "VBP" if plural or speaker else "VBZ"
    return leaf(tag, inflect(verb, tag) if verb == "be" or tag == "VBZ" else verb)


def copular_clause(subject: Tree, tense: str, *predicate: Tree) -> Tree:
    """The subject, a form of "be" and the predicate."""
    return phrase("S", subject, phrase("VP", finite_form("be", subject, tense), *predicate))


def this_is(clause: Clause, *predicate: Tree) -> Tree:
    """A sentence that opens with "this is", about the whole clause and in its tense."""
    verb = first_verb(clause.tree)
    if verb and verb.label == "MD" and base_form(verb) in ("will", "shall"):
        future = phrase("VP", leaf("MD", "will"), phrase("VP", leaf("VB", "be"), *predicate))
        return phrase("S", THIS, future)
    perfect = verb and base_form(verb) == "have" and len(clause.verb_phrases) > 1
    return copular_clause(THIS, "VBD" if perfect else clause.tense, *predicate)


def conjugate(predicate: Tree, subject: Tree, tense: str = "") -> Tree:
    """The verb phrase with its opening verbs made to agree, in their own tense unless given."""
    below = predicate.branches
    has_verb = any(map(is_verb, below))
    for index, child in enumerate(below):
        if child.label == "VP" and not has_verb:
            below[index] = conjugate(child, subject, tense)
        elif child.label.startswith("VB") and child.is_preterminal:
            verb = base_form(child)
            if tense or child.label != "VBD" or verb == "be":
                below[index] = finite_form(verb, subject, tense or child.label)
    return phrase("VP", *below) if below else predicate


def expand_contraction(predicate: Tree) -> Tree:
    """The verb phrase with "'re" and the like in full, which only a pronoun can carry."""
    below = predicate.branches
    if not below or not is_verb(below[0]) or (word := lower_text(below[0])) not in _CONTRACTIONS:
        return predicate
    full = _CONTRACTIONS[word]
    if word == "'s" and lower_words(predicate)[1:2] in (["been"], ["got"], ["had"]):
        full = "has"
    elif word == "'d" and below[0].label != "MD":
        full = "had"
    return phrase("VP", leaf(below[0].label, full), *below[1:])
