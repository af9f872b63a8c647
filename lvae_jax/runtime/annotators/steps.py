"""Gives inference steps that have no type our labeller's."""

from collections.abc import Sequence

from lvae_jax.data.steps import Step


def with_our_types(steps: Sequence[Step]) -> list[Step]:
    """Only a step of two premises has one."""
    from lvae_jax.runtime.annotators.inference import inference_types

    found = iter(inference_types([step[:2] for step in steps if len(step.premises) == 2]))
    return [x._replace(type=next(found) if len(x.premises) == 2 else None) for x in steps]
