import sys

from tests.browser import lab

DRIVE = ["import simkit as sk\nsk.drive()"]


def test_the_dashboard_works_in_notebook_7(tmp_path):
    lab.write_notebook(DRIVE, tmp_path)
    command = [sys.executable, "-m", "notebook", *lab.SERVER_OPTIONS]
    with (
        lab.server(command, tmp_path, lab.CHECKOUT) as url,
        lab.browser(url("notebooks/test.ipynb")) as notebook,
    ):
        notebook.page.wait_for_function(lab.KERNEL_IS_IDLE)
        notebook.run(0)
        notebook.wait_for_frames()
        notebook.open_throttle()
        notebook.wait_for_frames(notebook.drawn() + 5)


def test_the_dashboard_works_under_voila(tmp_path):
    lab.write_notebook(DRIVE, tmp_path)
    command = [sys.executable, "-m", "voila", "test.ipynb", "--Voila.ip=127.0.0.1", "--token"]
    with lab.server(command, tmp_path, lab.CHECKOUT) as url, lab.browser(url("")) as notebook:
        notebook.wait_for_frames()
        notebook.open_throttle()
        notebook.wait_for_frames(notebook.drawn() + 5)
