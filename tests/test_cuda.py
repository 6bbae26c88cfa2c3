"""These need a CUDA device, and skip without one."""

import os
import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from naf.catalog import make_model
from naf.data.simulator import example_rows
from naf.data.split import split_rows
from naf.detector.training import train
from naf.models.training import Sampler, steps
from naf.reading.table import read_table
from naf.saving.folder import save
from tests.helpers import run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
NETWORKS = {"nafnet": {}, "nafnet-plus": {"evidence": -1e9}, "mlp": {}, "tabm": {}}


@pytest.fixture(scope="module")
def split():
    return split_rows(example_rows(120_000))


@pytest.mark.parametrize("name", NETWORKS)
def test_cuda_agrees_with_the_cpu(split, name):
    training, validation, test = split
    on_gpu, on_cpu = (
        make_model(name, device=device, **NETWORKS[name]).fit_rows(training, validation) for device in ("cuda", "cpu")
    )
    scores = on_gpu.fraud_probability(test.features)
    moved = deepcopy(on_gpu)
    moved.network_.cpu()
    assert next(on_gpu.network_.parameters()).is_cuda
    assert np.allclose(scores, moved.fraud_probability(test.features), atol=1e-4)
    assert np.allclose(scores[:5], on_gpu.fraud_probability(test.features[:5]), atol=1e-4)
    assert (
        abs(roc_auc_score(test.label, scores) - roc_auc_score(test.label, on_cpu.fraud_probability(test.features)))
        < 0.02
    )


def test_the_stack_trains_its_network_on_cuda(split):
    training, _, test = split
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    on_gpu, on_cpu = (
        make_model("stack", device=device, trees=60, epochs=30).fit_rows(training) for device in ("cuda", "cpu")
    )
    aucs = [roc_auc_score(test.label, model.fraud_probability(test.features)) for model in (on_gpu, on_cpu)]
    assert torch.cuda.max_memory_allocated() > before and abs(aucs[0] - aucs[1]) < 0.01


@pytest.mark.parametrize("name", ["nafnet", "nafnet-plus"])
def test_a_step_never_waits_for_the_host(split, name):
    model, rows = make_model(name, epochs=1).fit_rows(split.training, split.validation), split.training
    inputs, label = [tensor.cuda() for tensor in model.tensors(rows.features)], torch.tensor(rows.label).float().cuda()
    optimiser = torch.optim.AdamW(model.network_.parameters(), fused=True)
    epoch = steps(model.network_, optimiser, inputs, label, Sampler(rows, 256, None, label.device))
    next(epoch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = list(epoch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()


def test_a_model_from_a_gpu_loads_without_one(applications, tmp_path):
    detector = train(read_table(applications), "nafnet", device="cuda", epochs=2)
    save(detector, tmp_path / "model")
    applications.to_csv(tmp_path / "new.csv", index=False)
    command = "from naf.cli import main; main('score model new.csv --out scores.csv'.split())"
    run(sys.executable, "-c", command, cwd=tmp_path, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert np.allclose(pd.read_csv(tmp_path / "scores.csv").score, detector.score(applications).score, atol=1e-4)
