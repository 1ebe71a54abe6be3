import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mlxp
from mlxp.stats import describe

AGES = [23, 25, 21, 27, 25, 30, 22]


def test_the_worked_example(backend):
    found = describe(AGES)
    figures = found.mean, found.variance, found.sample_variance, found.std
    assert_allclose(figures, [24.7143, 8.2041, 9.5714, 2.8643], atol=1e-4)
    assert (found.count, found.min, found.median, found.mode, found.iqr) == (7, 21, 25, 25, 3.5)
    found = describe(mlxp.asarray([*AGES, 41]))
    assert_allclose(
        [found.mean, found.variance, found.std, found.median],
        [26.75, 36.1875, 6.0156, 25],
        atol=1e-4,
    )
    with pytest.raises(ValueError, match="empty"):
        describe([])


def test_columns_with_missing_values(backend):
    frame = pd.DataFrame(np.random.default_rng(0).integers(5, size=(30, 10))).add_prefix("size ")
    frame = frame.mask(frame.cumsum() % 7 == 0).astype("Float64").assign(none=np.nan)
    found, expected = describe(frame), frame.astype(float).describe()
    ours = (
        found.count,
        found.mean,
        found.sample_variance**0.5,
        found.min,
        found.q1,
        found.median,
        found.q3,
        found.max,
    )
    assert_allclose(ours, expected)
    assert_allclose(found.mode, frame.astype(float).mode().iloc[0])
    assert "size 9  " in str(found)


def test_the_printed_form():
    lines = str(describe(pd.Series(AGES, name="age"))).splitlines()
    assert lines[:3] == [f"{'age':>24}", f"count{7:19}", f"mean{24.7143:20}"]
