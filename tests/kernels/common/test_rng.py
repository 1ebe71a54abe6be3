import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mlxp_kernels.common.rng import permutation, permuted, random_bits, uniform


@numba.njit
def orders(first_key, n_keys, n):
    return np.array(
        [
            [permuted(permutation(random_bits(key, 0), n), i) for i in range(n)]
            for key in range(first_key, first_key + n_keys)
        ]
    )


def test_the_mixer_is_splitmix64():
    assert numba.njit(random_bits)(0, 0) == 0xE220A8397B1DCDAF >> 1


def test_uniform_draws_are_uniform():
    draw = numba.njit(uniform)
    assert stats.kstest([draw(7, i) for i in range(5000)], "uniform").pvalue > 0.01


@given(st.integers(0, 2**62), st.integers(1, 1100))
def test_a_permutation_holds_each_element_once(key, n):
    assert sorted(orders(key, 1, n)[0]) == list(range(n))


def test_every_pair_of_features_is_drawn_about_equally_often():
    for n in 5, 16, 28:
        first, second = orders(0, 40_000, n)[:, :2].T
        counts = np.bincount(first * n + second, minlength=n * n).reshape(n, n)
        pairs = (counts + counts.T)[np.triu_indices(n, 1)]
        assert stats.chisquare(counts.sum(axis=1)).pvalue > 0.001
        assert 0.6 < pairs.min() / pairs.mean() < pairs.max() / pairs.mean() < 1.5
