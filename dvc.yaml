# The study that params.yaml names. `make study` copies the last four stages to studies/NAME/ for any other.
stages:
  export:
    desc: Export the notebooks, so that no later stage can run on stale code.
    cmd: .venv/bin/python nbs/stages/run.py -- .venv/bin/nbdev_export
    deps: [nbs, settings.ini]
    outs:
      - naf: {cache: false, persist: true}

  simulate:
    desc: Write the demo's raw file.
    cmd: .venv/bin/python nbs/stages/run.py -- .venv/bin/naf simulate --out work/simulated.csv
    deps: [requirements.lock, naf/cli.py, naf/common, naf/data, naf/reading, naf/detector/output.py, naf/study/settings.py]
    outs: [work/simulated.csv]

  prepare:
    desc: Validate the raw file.
    cmd: .venv/bin/python nbs/stages/run.py nbs/stages/prepare.ipynb work/${study}/prepare.ipynb
    deps:
      - nbs/stages/prepare.ipynb
      - nbs/stages/run.py
      - requirements.lock
      - ${source}
      - naf/common
      - naf/data
      - naf/reading
      - naf/study/preparing.py
      - naf/study/settings.py
    params: [columns]
    outs:
      - work/${study}/data

  train:
    desc: Fit every model that work/store lacks, and save the scores.
    cmd: .venv/bin/python nbs/stages/run.py nbs/stages/train.ipynb work/${study}/train.ipynb
    deps:
      - nbs/stages/train.ipynb
      - nbs/stages/run.py
      - requirements.lock
      - work/${study}/data
      - naf/common
      - naf/data
      - naf/reading
      - naf/evaluation
      - naf/models
      - naf/nafnet
      - naf/cascade
      - naf/stack
      - naf/catalog.py
      - naf/detector
      - naf/study
      - naf/experiments
    params: [size, seed, legitimate_rows, models, device, fpr]
    outs:
      - work/${study}/scores

  evaluate:
    desc: Turn the scores into tables with intervals, and judge the claims.
    cmd: .venv/bin/python nbs/stages/run.py nbs/stages/evaluate.ipynb work/${study}/evaluate.ipynb
    deps:
      - nbs/stages/evaluate.ipynb
      - nbs/stages/run.py
      - requirements.lock
      - work/${study}/data
      - work/${study}/scores
      - naf/common
      - naf/data
      - naf/reading
      - naf/evaluation
      - naf/models
      - naf/nafnet
      - naf/cascade
      - naf/stack
      - naf/catalog.py
      - naf/detector
      - naf/study
      - naf/experiments
    params: [size, seed, legitimate_rows, models, device, columns, fpr, miss_cost, review_cost]
    outs:
      - work/${study}/numbers.json
    metrics:
      - metrics/${study}.json: {cache: false}

  report:
    desc: Draw the figures and set the paper.
    cmd: .venv/bin/python nbs/stages/run.py nbs/stages/report.ipynb work/${study}/report.ipynb
    deps:
      - nbs/stages/report.ipynb
      - nbs/stages/run.py
      - requirements.lock
      - work/${study}/numbers.json
      - paper
      - naf/common
      - naf/data
      - naf/reading
      - naf/evaluation
      - naf/models
      - naf/nafnet
      - naf/cascade
      - naf/stack
      - naf/catalog.py
      - naf/detector
      - naf/study
      - naf/experiments
    outs:
      # Persistent, since DVC would otherwise delete the folder first, with any file that the user has added.
      - reports/${study}: {cache: false, persist: true}
