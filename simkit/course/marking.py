"""Marks handed-in notebooks by running them afresh."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError

from simkit.course.checking import RESULT_MIME_TYPE
from simkit.errors import SimkitError


def mark(path: Path, data: Path, cell_timeout_s: int = 120) -> dict[str, str]:
    """The last status of each exercise that the notebook checks. Saved outputs count for nothing.

    It runs in an empty folder with a copy of `data`, past any cell that fails or takes too long.
    """
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), 4)
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    except OSError as error:
        raise SimkitError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise SimkitError(f"{path} is not a notebook") from None
    for cell in cells:
        cell.outputs = []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(data, Path(folder, data.name))
        client = NotebookClient(
            notebook,
            kernel_name="python3",
            allow_errors=True,
            timeout=cell_timeout_s,
            interrupt_on_timeout=True,
            store_widget_state=False,
            resources={"metadata": {"path": folder}},
        )
        with contextlib.suppress(DeadKernelError):  # What was checked until then still counts.
            client.execute()
    outputs = [output.get("data", {}) for cell in cells for output in cell.outputs]
    results = [output[RESULT_MIME_TYPE] for output in outputs if RESULT_MIME_TYPE in output]
    return {result["name"]: result["status"] for result in results}
