"""Runs a stage: run.py NOTEBOOK EXECUTED_COPY [SETTING=VALUE ...] with papermill, or run.py -- COMMAND [ARGUMENT ...].

Unlike papermill's own command, it reports bad input in one line, and talks to the kernel through private local sockets.

DVC records a stage's dependencies as they are when it ends, so it would call a result up to date that came from an
earlier table or setting. Under DVC, the stage therefore fails if any dependency changed while it ran.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def run_notebook(notebook: Path, executed: Path, overrides: dict[str, str]) -> None:
    import papermill
    from traitlets.config import Config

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


def dependencies_of(repository: Any, arguments: list[str]) -> list[Any]:
    """Those of the stage whose command ends in `arguments`; none if there is no such stage."""
    for stage in repository.index.stages:
        command = str(stage.cmd)
        if "nbs/stages/run.py" in command and shlex.split(command)[-len(arguments) :] == arguments:
            return list(stage.deps)
    return []


def hash_of(dependency: Any) -> Any:
    """What DVC would record now: a file's or folder's hash, or the values of the stage's settings."""
    from dvc.exceptions import DvcException

    try:
        return dependency.get_hash().value
    except (OSError, DvcException):  # it was removed, or is half written
        return None


@contextmanager
def failing_if_dependencies_change(arguments: list[str]) -> Iterator[None]:
    if "DVC_STAGE" not in os.environ:  # nothing will be recorded
        yield
        return
    from dvc.repo import Repo

    with Repo(os.environ["DVC_ROOT"]) as repository:
        before = [(dependency, hash_of(dependency)) for dependency in dependencies_of(repository, arguments)]
        yield
        changed = [dependency.def_path for dependency, earlier in before if hash_of(dependency) != earlier]
    if changed:
        sys.exit(f"Error: {', '.join(changed)} changed while the stage ran, so its result may be stale. Run it again.")


def main(arguments: list[str]) -> None:
    with failing_if_dependencies_change(arguments):
        if arguments[0] != "--":
            notebook, executed, *settings = arguments
            run_notebook(Path(notebook), Path(executed), dict(setting.split("=", 1) for setting in settings))
        elif status := subprocess.run(arguments[1:]).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
