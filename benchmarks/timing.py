"""The libraries that share scikit-learn's interface, and how a call is timed."""

import timeit

LIBRARIES = {"mlxp": "mlxp", "scikit-learn": "sklearn", "intelex": "sklearnex"}
WARM_UP_ROWS = 8000


def measure(benchmark, name, call, *arrays):
    """Time as many calls as fit in about a second, at least three if they are not very long."""
    step = max(1, arrays[0].shape[0] // WARM_UP_ROWS)
    sample = [array[::step].copy() for array in arrays]
    seconds = step * min(timeit.repeat(lambda: call(*sample), number=1, repeat=2))
    benchmark.group = name
    rounds = min(max(int(1 / seconds), 3 if seconds < 3 else 1), 300)
    benchmark.pedantic(call, arrays, rounds=rounds)
