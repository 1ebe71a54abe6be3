"""From a CSV with text columns and missing values to a tuned, saved forest. It needs pandas."""

import numpy as np
import pandas as pd
from common import make_parser, panels, save, show, start
from pandas.api.types import is_integer_dtype
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mlxp
from mlxp import plot
from mlxp.ensemble import RandomForestClassifier


def make_up_customers(path, n=3000):
    rng = np.random.default_rng(0)
    plan, months = rng.choice(["basic", "family", "pro"], n), rng.integers(1, 60, n)
    risk = (
        2.5 * (plan == "basic")
        - months / 10
        + (calls := rng.poisson(2, n))
        + rng.logistic(0, 0.5, n)
    )
    table = pd.DataFrame(
        {
            "plan": plan,
            "region": rng.choice(["EU", "NA", "Asia"], n),
            "months": months,
            "calls": calls,
            "price ($)": rng.normal(30, 5, n).round(2),
        }
    )
    table.mask(rng.random(table.shape) < 0.05).assign(left=np.where(risk > 0, "yes", "no")).to_csv(
        path, index=False
    )
    return path


def read_table(path):
    """A column is numeric if all that is in it reads as a number. In other columns "NA" is text."""
    with open(path, encoding="utf-8") as file:  # pandas's own guess may be a space or a letter.
        separator = max(",;\t|", key=file.readline().count)
    options = {"sep": separator, "dtype": str, "keep_default_na": False}
    text = pd.read_csv(path, encoding="utf-8-sig", **options).rename(columns=str.strip)
    table = text.apply(lambda column: column.str.strip()).replace("", np.nan)
    table = table.dropna(how="all").dropna(how="all", axis=1)
    if (
        not is_integer_dtype(table.index)
        or table.shape[1] < 2
        or table.columns.str.match("Unnamed").any()
    ):
        raise ValueError("its first line must name every column")
    for name, column in table.items():
        given = column.mask(column.str.lower().isin(["na", "n/a", "#n/a", "nan", "null", "?", "-"]))
        numbers = pd.to_numeric(given, errors="coerce")
        odd = given[numbers.isna()].dropna()
        if numbers.count() and odd.empty:
            table[name] = numbers
        elif numbers.count() > len(odd) or odd.str.fullmatch(r"[\W\d]*\d[\W\d]*").any():
            raise ValueError(f"column {name!r} has {odd.iloc[0]!r}. Write numbers as in -1234.5")
    return table


parser = make_parser(__doc__)
parser.add_argument("--csv", help="your own table; the default is a made-up one")
parser.add_argument("--target", help="the column with the classes; the default is the last")
options = start(parser)
try:
    table = read_table(options.csv or make_up_customers(options.output / "customers.csv"))
except (OSError, ValueError, IndexError) as error:
    parser.error(f"{options.csv} cannot be read as a UTF-8 table: {error}")
if (target := options.target or table.columns[-1]) not in table:
    parser.error(f"There is no column {target!r} among {list(table)}.")
table = table.dropna(subset=target)
X, X_test, y, y_test = train_test_split(table.drop(columns=target), table[target], random_state=0)
texts = list(X.select_dtypes(exclude="number"))
print(f"{len(table):,} rows have a target, {target!r}. The text columns are {texts}.")

# The forest takes missing numbers as they are, and missing text is one more category.
encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=50)
pipeline = make_pipeline(
    make_column_transformer((encoder, texts), remainder="passthrough"),
    RandomForestClassifier(random_state=0),
)
search = GridSearchCV(pipeline, {"randomforestclassifier__min_samples_leaf": [1, 5, 20]}, cv=3).fit(
    X, y
)
print(f"Chosen: {search.best_params_}")
mlxp.save(search.best_estimator_, options.output / "pipeline.mlxp")
model = mlxp.load(options.output / "pipeline.mlxp")
show(
    "Test accuracy, and that of the commonest class",
    model.score(X_test, y_test),
    np.mean(y_test == y.mode()[0]),
)

figure, (ax,) = panels(1, 1, size=(6.5, 3.2))
losses = permutation_importance(model, X_test, y_test, random_state=0).importances_mean
plot.importances(losses, feature_names=X.columns, ax=ax).set_xlabel(
    "Accuracy lost when the column is shuffled"
)
save(figure, options, "csv_pipeline")
