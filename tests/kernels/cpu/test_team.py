import threading
import time

import numpy as np

from mlxp_kernels.cpu.team import assemble, share, team_kernel


@team_kernel
def add_one(part, n_parts, counts):
    for i in range(*share(part, n_parts, len(counts))):
        counts[i] += 1


def test_each_part_runs_once_whether_helpers_spin_or_nap_and_they_leave_afterwards():
    counts, before = np.zeros(1001, np.int64), set(threading.enumerate())
    with assemble(4) as team:
        helpers = set(threading.enumerate()) - before
        for job in range(2000):
            add_one(team, 1 + job % 4, counts)
            time.sleep(0.005 * (job % 500 == 0))
    assert set(counts) == {2000}
    for thread in helpers:
        thread.join(10)
    assert [thread.is_alive() for thread in helpers] == [False] * 3
