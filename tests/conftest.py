import os
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from deploy.fleet.site.inventory import InventoryFile
from tests.browser import CHROMIUM, PagePool, Viewer, chromium
from tests.programs import HARNESS_COMMAND, NodeProcess, Outcome, waycairn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _small_studies_compile_too(monkeypatch):
    """Otherwise they would not try compiled code, and their engine could depend on Numba's cache.

    Compiling `signpost` takes too long to do it just for the robots' own program.
    """

    def compiling_pays(jobs, saved_s):
        return any(job.needs_kernel or "signpost" not in job.snapshot.name for job in jobs)

    monkeypatch.setattr("sim_harness.study.sweep.compiling_pays", compiling_pays)


@pytest.fixture(scope="session", autouse=True)
def _compile_each_function_once(tmp_path_factory):
    """A worker waits while another compiles the same function, and then reads it from Numba's cache."""
    if "PYTEST_XDIST_WORKER" not in os.environ or not find_spec("numba"):
        yield
        return
    from sim_harness.compiling.jit import Copier

    compile_now = Copier.compile

    def compile_in_turn(self, function, signature, digest, **names):
        with FileLock(tmp_path_factory.getbasetemp().parent / f"{digest or os.getpid()}.lock"):
            return compile_now(self, function, signature, digest, **names)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Copier, "compile", compile_in_turn)
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "mazes").is_dir():
        pytest.skip("needs the collection of real mazes in ../shared, which is not part of the project")
    return folder


@pytest.fixture
def short_dir():
    """A folder whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def start_node():
    started = []

    def start(*arguments, **options):
        started.append(NodeProcess(*arguments, **options))
        return started[-1]

    yield start
    for node in started:
        node.close()


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = waycairn(*arguments)
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def page_pool():
    """All tests of a process share one browser."""
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as browser:
        yield PagePool(browser)


@pytest.fixture
def blank_page(page_pool):
    yield page_pool.new_page()
    page_pool.take_back()


@pytest.fixture
def open_viewer(page_pool):
    viewers = []

    def start(target, **options):
        address = target if str(target).startswith("http") else Path(target).absolute().as_uri()
        viewers.append(Viewer(page_pool, address, **options))
        return viewers[-1]

    yield start
    page_pool.take_back()
    for viewer in viewers:
        viewer.stop_listening()
    for viewer in viewers:
        assert viewer.errors == []
        assert all(url.startswith(("data:", "file:", "http://127.0.0.1:")) for url in viewer.requests)


@pytest.fixture
def hosted(cli, short_dir):
    cli("fleet", "init", "site", "--maze", "example:tiny", "--robots", 3, "--hosted-at", "127.0.0.1")
    file = InventoryFile(Path("site"))
    assert file.document["node"][0]["address"] == "tcp://127.0.0.1:7465"
    for table in file.document["node"]:  # tests that run side by side cannot share ports
        table["address"] = f"ipc://{short_dir}/{table['name']}"
    file.save()
    cli("fleet", "init", "site")
    with subprocess.Popen(
        [*HARNESS_COMMAND, "fleet", "host", "site"], stdout=subprocess.PIPE, text=True
    ) as host:
        assert "hosting 9 nodes" in host.stdout.readline()
        assert cli("fleet", "start", "site").status == 0
        yield
        host.terminate()
