"""The guide's commands and code run as written, on its real table."""

import json
import re
import shlex
import shutil

import pandas as pd
import pytest

from naf import load
from tests.helpers import ROOT


def test_the_guide_runs_as_written(naf, shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    shutil.copy(shared_data / "tables/fraud_oracle.csv", "data")
    pages, names = (ROOT / "docs/guide.md").read_text() + (ROOT / "docs/python.md").read_text(), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", pages, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            (tmp_path / "schema.yaml").write_text(code)
        else:
            for line in code.splitlines():
                naf(*shlex.split(line)[1:])

    alerts = pd.read_csv("alerts.csv").query("alert == 1")
    assert "Fault = Policy Holder" in set(alerts.reason_1) and (alerts.factor_1 >= alerts.factor_3).all()
    assert load("model-2").score("recent.csv").alert.mean() == pytest.approx(0.1, abs=0.002)
    assert [step.action for step in load("model-3").card.history] == ["trained", "threshold set", "updated"]
    assert names["score"][0] == pytest.approx(load("model-3").probability("new.csv")[0], abs=1e-6)
    health = json.loads((tmp_path / "health.json").read_text())
    assert not health["alarms"] and health["periods"][-1]["alert_rate"] == pytest.approx(0.1, abs=0.03)
    assert "stands in for the time" in load("model-1").card.left_out["MonthClaimed"]
