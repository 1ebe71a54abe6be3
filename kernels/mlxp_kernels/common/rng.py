"""Counter-based random numbers: a draw depends on its key and counter, never on who asks or when.

The mixer is SplitMix64's (Steele, Lea and Flood, 2014).
"""

from typing import Any

import numpy as np

from mlxp_kernels.common.jit import helper

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@helper
def random_bits(key: Any, counter: Any) -> Any:
    """63 random bits as an int64, which can be the key of another stream."""
    z = np.uint64(key) + np.uint64(counter + 1) * _GOLDEN_RATIO
    z = (z ^ (z >> np.uint64(30))) * _FIRST_MULTIPLIER
    z = (z ^ (z >> np.uint64(27))) * _SECOND_MULTIPLIER
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1))


@helper
def uniform(key: Any, counter: Any) -> Any:
    """A float64 in [0, 1)."""
    return (random_bits(key, counter) >> 10) * 2.0**-53


@helper
def bootstrap_row(key: Any, counter: Any, n_rows: int, cumulative: Any, guide: Any) -> Any:
    """One row drawn with replacement: uniformly, or by the distribution in `cumulative`.

    `guide[j]` is the first row whose cumulative probability exceeds j / len(guide), so the
    search takes about two steps (Chen and Asau, 1974).
    """
    u = uniform(key, counter)
    if len(cumulative) == 0:
        return np.int64(u * n_rows)
    row = guide[np.int64(u * len(guide))]
    while cumulative[row] <= u:
        row += 1
    return row


@helper
def permutation(key: Any, n: int) -> tuple[Any, Any, Any, Any]:
    """A random order of range(n), for `permuted`. It takes no memory."""
    bits = 1
    while 1 << bits < n:
        bits += 1
    rotation = ((random_bits(key, 1) >> 32) * n) >> 31
    return random_bits(key, 0), np.int64(bits), rotation, np.int64(n)


@helper
def permuted(order: tuple[Any, Any, Any, Any], index: Any) -> Any:
    """The element at `index` of a `permutation`."""
    secret, bits, rotation, n = order
    mask, half = (1 << bits) - 1, (bits + 1) >> 1
    x = np.int64(index)
    while True:  # Each round is a bijection of range(2**bits); walk until back inside range(n).
        x = ((x ^ secret) & mask) * (((secret >> 11) & mask) | 1) & mask
        x = ((x ^ (x >> half)) + (secret >> 22)) & mask
        x = x * (((secret >> 33) & mask) | 1) & mask
        x = ((x ^ (x >> half)) + (secret >> 43)) & mask
        x = x * (((secret >> 51) & mask) | 1) & mask
        x ^= x >> half
        if x < n:
            break
    x += rotation  # This makes every element exactly as likely at every index.
    return x - n if x >= n else x
