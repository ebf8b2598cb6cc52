import contextlib
import gzip
import os
import tempfile

_home = tempfile.TemporaryDirectory()
os.environ["PYKEEN_HOME"] = _home.name  # before PyKEEN is imported, so that no test touches the user's cache

import pytest  # noqa: E402
import torch  # noqa: E402
from click.testing import CliRunner  # noqa: E402
from helpers import rows_of  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from pykeen_hyper import StatementFactory  # noqa: E402
from pykeen_hyper.cli import main  # noqa: E402
from pykeen_hyper.graph.synthetic import campus_rows  # noqa: E402
from pykeen_hyper.ops.dispatch import torch_only  # noqa: E402

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_unconfigure():
    _home.cleanup()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["kernels", "torch"])
def either_path(request):
    """Run a test on the CPU kernels, and on the torch definitions that other devices use."""
    with torch_only() if request.param == "torch" else contextlib.nullcontext():
        yield


@pytest.fixture(scope="session")
def statements():
    """Training, validation and test factories with qualifiers."""
    return StatementFactory.from_labeled_triples(campus_rows(100)).split([0.8, 0.1, 0.1])


@pytest.fixture(scope="session")
def triples(statements):
    return [part.without_qualifiers() for part in statements]


@pytest.fixture(scope="session")
def cli():
    def invoke(*arguments, succeeds=True):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code == 0) == succeeds, result.output
        return result

    return invoke


@pytest.fixture
def read(tmp_path):
    """Writes a file and reads it. `read.notes` then says what was changed."""

    def read_file(name, content, **options):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        factory = StatementFactory.from_path(tmp_path / name, **options)
        read_file.notes = factory.metadata["notes"]
        return rows_of(factory)

    return read_file
