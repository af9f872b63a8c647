"""The edit distance of ordered trees (Zhang and Shasha 1989). Words play no part."""

from lvae_jax.semantics.trees import Tree


def tree_distance(first: Tree, second: Tree) -> int:
    """The fewest nodes to insert, delete or relabel."""
    (labels_a, lefts_a), (labels_b, lefts_b) = _post_order(first), _post_order(second)
    trees, roots_b = [[0] * len(labels_b) for _ in labels_a], _key_roots(lefts_b)
    for root_a in _key_roots(lefts_a):
        for root_b in roots_b:
            start_a, start_b = lefts_a[root_a], lefts_b[root_b]
            forests = [list(range(root_b - start_b + 2))]
            for a in range(start_a, root_a + 1):
                above, row = forests[-1], [len(forests)]
                for column, b in enumerate(range(start_b, root_b + 1)):
                    skipping = min(above[column + 1], row[-1]) + 1
                    if lefts_a[a] == start_a and lefts_b[b] == start_b:
                        trees[a][b] = min(skipping, above[column] + (labels_a[a] != labels_b[b]))
                        row.append(trees[a][b])
                    else:
                        before = forests[lefts_a[a] - start_a][lefts_b[b] - start_b]
                        row.append(min(skipping, before + trees[a][b]))
                forests.append(row)
    return trees[-1][-1]


def _post_order(tree: Tree) -> tuple[list[str], list[int]]:
    """Each node's label, and the number of its leftmost leaf."""
    labels: list[str] = []
    lefts: list[int] = []

    def visit(node: Tree) -> None:
        left = len(labels)
        for branch in node.branches:
            visit(branch)
        labels.append(node.label)
        lefts.append(left)

    visit(tree)
    return labels, lefts


def _key_roots(lefts: list[int]) -> list[int]:
    return sorted({left: node for node, left in enumerate(lefts)}.values())
