# The study across tables: `make tables`.
stages:
  fetch:
    desc: Download and verify the tables that data/ lacks, and validate them all.
    wdir: ../..
    cmd: .venv/bin/python nbs/stages/run.py nbs/stages/fetch_tables.ipynb work/tables/fetch.ipynb
    always_changed: true # to notice a file that was put in data/
    deps: [naf/data]
    outs: [work/tables/data]

  compare:
    desc: Fit every model that work/store lacks, and write the report.
    wdir: ../..
    cmd: env CUDA_VISIBLE_DEVICES= .venv/bin/python nbs/stages/run.py nbs/stages/compare_tables.ipynb work/tables/compare.ipynb
    deps:
      - nbs/stages/compare_tables.ipynb
      - nbs/stages/run.py
      - requirements.lock
      - work/tables/data
      - paper/tables
      - naf/common
      - naf/data
      - naf/evaluation
      - naf/models
      - naf/baselines
      - naf/nafnet
      - naf/cascade
      - naf/plus
      - naf/stack
      - naf/study
      - naf/report
      - naf/tables
    outs:
      - reports/tables: {cache: false, persist: true}
