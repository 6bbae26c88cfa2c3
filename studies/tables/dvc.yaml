# The study across tables: `make tables`.
stages:
  fetch:
    desc: Download and verify the tables that data/ lacks, and validate them all.
    wdir: ../..
    cmd: .venv/bin/python nbs/stages/run.py nbs/stages/fetch_tables.ipynb work/tables/fetch.ipynb
    always_changed: true # to notice a file that was put in data/
    deps: [naf/data, naf/reading, naf/board]
    outs: [work/tables/data]

  compare:
    desc: Fit every model that work/store lacks, and write the entries, the report and the leaderboard.
    wdir: ../..
    cmd: env CUDA_VISIBLE_DEVICES= .venv/bin/python nbs/stages/run.py nbs/stages/compare_tables.ipynb work/tables/compare.ipynb
    deps:
      - nbs/stages/compare_tables.ipynb
      - nbs/stages/run.py
      - requirements.lock
      - work/tables/data
      - paper/tables
      - paper/leaderboard
      - paper/layout
      - naf/common
      - naf/data
      - naf/reading
      - naf/evaluation
      - naf/models
      - naf/nafnet
      - naf/cascade
      - naf/stack
      - naf/catalog.py
      - naf/study
      - naf/board
      - naf/experiments/tables.py
    outs:
      - reports/tables: {cache: false, persist: true}
      - reports/leaderboard: {cache: false, persist: true}
      - entries: {cache: false, persist: true}
