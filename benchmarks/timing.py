"""The libraries that share scikit-learn's interface, and how a call is timed."""

import importlib
import math
import time
import timeit

import pytest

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


def measure_call(benchmark, name, call, is_long=False):
    """A first call warms up, unless it `is_long`. A quick one is timed many times."""
    start = time.perf_counter()
    if not is_long:
        call()
    benchmark.group, seconds = name, math.inf if is_long else time.perf_counter() - start
    rounds = 1 if seconds > 2 else min(max(3, int(0.5 / seconds)), 100)
    return benchmark.pedantic(call, rounds=rounds)


def find_estimator(library, name):
    """The class called "module.Class", or None if the library has none or is not installed."""
    module, _, name = name.partition(".")
    try:
        return getattr(importlib.import_module(f"{LIBRARIES[library]}.{module}"), name, None)
    except ModuleNotFoundError:
        return None


def estimator(library, name):
    """As `find_estimator`, but skip the benchmark if there is none."""
    return find_estimator(library, name) or pytest.skip(f"{library} has no {name}")
