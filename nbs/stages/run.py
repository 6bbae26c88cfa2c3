"""Runs a stage's notebook with papermill: run.py NOTEBOOK EXECUTED_COPY [SETTING=VALUE ...].

Unlike papermill's own command, it reports bad input in one line, and talks to the kernel through private local sockets.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import papermill
from traitlets.config import Config


def run(notebook: Path, executed: Path, overrides: dict[str, str]) -> None:
    executed.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as sockets:
        config = Config(
            KernelManager={"transport": "ipc", "ip": f"{sockets}/kernel"},
            NotebookClient={"extra_arguments": ["--log-level=CRITICAL"]},  # a kernel logs its own shutdown as an error
        )
        try:
            papermill.execute_notebook(
                notebook, executed, {"overrides": overrides}, progress_bar=False, stdout_file=sys.stdout, config=config
            )
        except papermill.PapermillExecutionError as error:
            if error.ename != "NafError":
                raise
            sys.exit(f"Error: {error.evalue}")


if __name__ == "__main__":
    run(Path(sys.argv[1]), Path(sys.argv[2]), dict(pair.split("=", 1) for pair in sys.argv[3:]))
