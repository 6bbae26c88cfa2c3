import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def metrics_in(report):
    return json.loads((report / "metrics.json").read_text())["models"]


def loans(rows, seed=0, start="2025-01-01"):
    """A table that is not BAF: other columns, dates, and yes or no for a label."""
    random = np.random.default_rng(seed)
    amount, age = random.lognormal(7.5, 0.8, rows).round(2), random.integers(18, 80, rows)
    channel = random.choice(["web", "app", "Köln branch"], rows)
    risk = -3.2 + 1.4 * (np.log(amount) - 7.5) + 1.5 * (channel == "web") - 0.03 * (age - 45)
    return pd.DataFrame(
        {
            "reference": [f"{number:05d}" for number in range(rows)],
            "applied": (pd.Timestamp(start) + pd.to_timedelta(np.arange(rows) * 120 // rows, "D")).astype(str),
            "amount": amount,
            "age": age,
            "years employed": np.where(random.random(rows) < 0.2, np.nan, random.integers(0, 30, rows)),
            "channel": channel,
            "verified": random.choice(["yes", "no"], rows),
            "fraud": np.where(random.random(rows) < 1 / (1 + np.exp(-risk)), "yes", "no"),
        }
    )
