vars:
  - papermill: python nbs/stages/run.py

stages:
  export:
    desc: Export the notebooks, so that no later stage can run on stale code.
    cmd: nbdev_export
    deps: [nbs, settings.ini]
    outs:
      - naf: {cache: false, persist: true}

  simulate:
    desc: Write the demo's raw file.
    cmd: naf simulate --out work/simulated.csv
    deps: [naf/data/baf.py, naf/data/simulator.py, naf/study/settings.py]
    outs: [work/simulated.csv]

  prepare:
    desc: Validate the raw file.
    cmd: ${papermill} nbs/stages/prepare.ipynb work/${study}/prepare.ipynb
    deps:
      - ${source}
      - nbs/stages/prepare.ipynb
      - naf/common/errors.py
      - naf/data
      - naf/study/running.py
      - naf/study/settings.py
      - naf/study/store.py
    params: [columns]
    outs:
      - work/${study}/data

  train:
    desc: Fit every model that work/store lacks, and save the scores.
    cmd: ${papermill} nbs/stages/train.ipynb work/${study}/train.ipynb
    deps:
      - work/${study}/data
      - nbs/stages/train.ipynb
      - requirements.lock
      - naf/common/errors.py
      - naf/common/files.py
      - naf/common/text.py
      - naf/data
      - naf/evaluation
      - naf/baselines
      - naf/nafnet
      - naf/cascade
      - naf/plus
      - naf/detector/catalog.py
      - naf/study
    params: [size, seed, models, fpr]
    outs:
      - work/${study}/scores

  evaluate:
    desc: Turn the scores into tables with intervals, and judge the claims.
    cmd: ${papermill} nbs/stages/evaluate.ipynb work/${study}/evaluate.ipynb
    deps:
      - work/${study}/data
      - work/${study}/scores
      - nbs/stages/evaluate.ipynb
      - naf/baselines/linear.py
      - naf/cascade
      - naf/data
      - naf/evaluation
      - naf/study
      - naf/report/results.py
      - naf/report/comparison.py
      - naf/report/nafnet_tables.py
      - naf/report/cascade_tables.py
      - naf/report/plus_tables.py
      - naf/report/decisions.py
      - naf/report/claims.py
      - naf/report/evaluation.py
    params: [size, seed, models, fpr, miss_cost, review_cost]
    outs:
      - work/${study}/numbers.json
    metrics:
      - metrics/${study}.json: {cache: false}

  report:
    desc: Draw the figures and set the paper.
    cmd: ${papermill} nbs/stages/report.ipynb work/${study}/report.ipynb
    deps:
      - work/${study}/numbers.json
      - nbs/stages/report.ipynb
      - naf/common
      - naf/report
    outs:
      # Persistent, since DVC would otherwise delete the folder first, with any file that the user has added.
      - reports/${study}: {cache: false, persist: true}
