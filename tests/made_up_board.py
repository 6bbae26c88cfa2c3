"""A leaderboard of two made-up tables. `python made_up_board.py FOLDER ARGUMENTS...` runs naf's command line on it."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from naf import cli, make_model
from naf.board import protocol
from naf.board.protocol import RIVAL, Committed, Prepared, Result, fit_turn
from naf.common.files import sha256
from naf.data.public import TABLES, PublicTable

MODELS = {"lightgbm": {"trees": 40}, "lightgbm-reference": {"trees": 100}, "logistic": {}}
HER_MODULE = """
import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import nn

smote = make_pipeline(StandardScaler(), SMOTE(), LogisticRegression())


class Net(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 1))

    def forward(self, rows):
        return self.layers(rows).squeeze(1)


class Plain:
    def fit(self, table, label):
        pass

    def predict_proba(self, table):
        return 1 / (1 + np.exp(-table["noise"].to_numpy()))
"""


def rows(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(1_200, 3)).round(3), columns=["amount", "age", "noise"])
    table["channel"] = random.choice(["web", "app"], len(table))
    table["fraud"] = (random.logistic(1.5 * table.amount - table.age + (table.channel == "web")) > 3).astype(int)
    return table.assign(age=table.age.mask(random.random(len(table)) < 0.1))


def tables_in(folder):
    """One has a time and weights. The other is sorted by its label."""
    files = {name: folder / "data" / f"{name}.csv" for name in ("timed", "sorted")}
    if not (folder / "data").exists():
        (folder / "data").mkdir(parents=True)
        timed = rows(0).assign(month=np.arange(1_200) // 200, weight=1 + np.arange(1_200) % 3)
        timed.to_csv(files["timed"], index=False)
        rows(1).sort_values("fraud").to_csv(files["sorted"], index=False)
    roles = {"label": "fraud", "time": "month", "weight": "weight"}
    return {
        "timed": PublicTable("timed.csv", None, sha256(files["timed"]), "made up", roles, test_from="4"),
        "sorted": PublicTable("sorted.csv", None, sha256(files["sorted"]), "made up", {}, is_fraud=False),
    }


def commit_entries(folder):
    committed = Committed({}, {})
    for name, public in tables_in(folder).items():
        table = Prepared.of(public, folder / "data")
        results = {}
        for model, settings in MODELS.items():
            fits = [make_model(model, turn, **settings) for turn in table.turns]
            outcomes = [fit_turn(fit, table.rows, turn, table.first_test_period) for turn, fit in enumerate(fits)]
            results[model] = Result.of_fits(table, outcomes)
        committed = committed.with_table(name, table, results, dict.fromkeys(results, RIVAL))
    committed.save(folder / "entries")


def score_splits(splits, score=lambda training, test: test.amount):
    """Do what a method in another language would."""
    for file in splits.glob("*/*/test.csv"):
        test = pd.read_csv(file)
        scores = score(pd.read_csv(file.with_name("train.csv")), test)
        test[["row"]].assign(score=scores).to_csv(file.with_name("scores.csv"), index=False)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    TABLES.update(tables_in(folder))
    protocol.ENTRIES = folder / "entries"
    cli.main([*sys.argv[2:], "--data", str(folder / "data")])
