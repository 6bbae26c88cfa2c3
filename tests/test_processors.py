"""Another processor changes a result only in its last digits. Here the libraries are told to act as on an old one."""

import json
import os
import platform
import sys

import numpy as np
import pytest

from tests.helpers import run

OLD_PROCESSOR = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE", "OPENBLAS_CORETYPE": "Nehalem"}
SCORES = """
import json
from naf.nafnet.model import NAFNet
from naf.study.preparing import prepare
from naf.study.runs import Maker
from naf.study.settings import Settings

study = prepare(None, Settings(device="cpu"))
make = Maker(study, "comparison", 0)
scores = {name: make.compared(name).outcome(study.rows).scores["test"].tolist() for name in ("nafnet", "nafnet-plus")}
NAFNet.chaotic = False
scores["control"] = make.compared("nafnet").outcome(study.rows).scores["test"].tolist()
print(json.dumps(scores))
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the switches are those of x86")
def test_the_demos_scores_do_not_depend_on_the_processor():
    here, there = (
        json.loads(run(sys.executable, "-c", SCORES, env=os.environ | limits).splitlines()[-1])
        for limits in ({}, OLD_PROCESSOR)
    )
    change = {name: np.abs(np.subtract(here[name], there[name])).max() for name in here}
    assert change["nafnet"] < 1e-5 and change["nafnet-plus"] < 1e-4, change
    assert change["control"] > 100 * change["nafnet"], change  # the same without its remedy
