"""The device memory of a batch of growing trees.

The trees' rows lie end to end, and a node owns a range of these *positions*. Its rows stay in
ascending order, so its classes lie in runs, or *segments*. Every split falls at a position of its
own, so its children take slots 2p - 1 and 2p, and a root that starts at p takes slot 2p: nodes need
no allocator, and are numbered alike on every run.
"""

from typing import Any, NamedTuple

import numpy as np

from mlxp_kernels.common.jit import helper

TASK_FIELDS = 6


class Task(NamedTuple):
    """A node that is still to be grown. A queue holds one in each row."""

    start: Any
    end: Any
    depth: Any
    slot: Any
    tree: Any
    key: Any


class Workspace(NamedTuple):
    """Arrays by tree, by position and by slot."""

    weights: Any  # (trees, rows)
    root_weights: Any
    rows: Any
    spare_rows: Any
    segments: Any  # the number of each position's segment within its node
    amounts: Any  # (1 + dense targets, positions): the weight, then each target
    nodes: Any
    numbers: Any
    stats: Any


@helper
def read_task(queue: Any, at: Any) -> Task:
    """The task in a row of a queue."""
    return Task(queue[at, 0], queue[at, 1], queue[at, 2], queue[at, 3], queue[at, 4], queue[at, 5])


@helper
def write_task(queue: Any, at: Any, task: Task) -> None:
    """Put a task in a row of a queue."""
    queue[at, 0], queue[at, 1], queue[at, 2], queue[at, 3], queue[at, 4], queue[at, 5] = task


@helper
def pack_choice(draw: Any, missing_left: Any, cut: Any) -> Any:
    """A split as one number. Of splits with equal merit, the lowest number wins."""
    return np.int64(draw) << 32 | np.int64(missing_left) << 31 | np.int64(cut)


@helper
def unpack_choice(choice: Any) -> tuple[Any, Any, Any]:
    """The inverse of `pack_choice`."""
    return choice >> 32, (choice >> 31) & 1 == 1, choice & 0x7FFFFFFF


NO_CHOICE = 2**63 - 1
