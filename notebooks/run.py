"""Execute the notebooks, and fail on the first error. With --write, store their output."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

SECONDS_PER_CELL = 600
# What is stored must not depend on how fast the machine is.
NO_PROGRESS = f"import bayesdecide.progress; bayesdecide.progress.QUIET_SECONDS = {SECONDS_PER_CELL}"


def execute(path: Path) -> nbformat.NotebookNode:
    """Run one notebook in a scratch folder."""
    notebook = nbformat.read(path, as_version=4)
    with TemporaryDirectory() as folder:
        NotebookClient(
            notebook,
            timeout=SECONDS_PER_CELL,
            record_timing=False,
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},
            extra_arguments=[f"--IPKernelApp.exec_lines={NO_PROGRESS}"],
        ).execute()
    return notebook


def check_quiet(notebook: nbformat.NotebookNode, path: Path) -> None:
    """Refuse to store warnings and progress, which name this machine's folders and differ at every run."""
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                raise SystemExit(f"{path.name} was not stored, because it wrote to stderr:\n{output.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: all in this folder")
    parser.add_argument("--write", action="store_true", help="store the output in each notebook")
    arguments = parser.parse_args()
    for path in arguments.notebooks or sorted(Path(__file__).parent.glob("*.ipynb")):
        print(path.name, flush=True)
        notebook = execute(path)
        if arguments.write:
            check_quiet(notebook, path)
            nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
