"""The layer that a plain `sam build` makes for Lambda."""

import shutil
import struct
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from roundsman_cli.files import ROOT, STARTER_CATALOG
from tests.deploy.tools import UV, build, run

LAMBDA_LIMIT = 250 * 2**20
ROOM = 30 * 2**20  # For extensions, such as a monitoring agent, and for libraries to grow.
AARCH64 = 183


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("layer"))


@pytest.fixture
def site(built):
    return built / "CoreLayer" / "python"


def test_it_leaves_room_under_lambdas_limit(built):
    size = sum(path.stat().st_size for part in ("CoreLayer", "RoundFunction") for path in (built / part).rglob("*"))
    print(f"{size / 2**20:.0f} MiB")
    assert size < LAMBDA_LIMIT - ROOM


def test_it_holds_what_is_locked_for_lambda_and_nothing_of_the_command_line(site):
    on_lambda = {"python_full_version": "3.13.0", "sys_platform": "linux", "platform_machine": "aarch64"}
    locked = map(Requirement, (ROOT / "requirements" / "layer.txt").read_text().splitlines())
    wanted = {each.name: str(each.specifier) for each in locked if not each.marker or each.marker.evaluate(on_lambda)}
    held = {canonicalize_name(each.name): f"=={each.version}" for each in distributions(path=[str(site)])}
    assert held == wanted
    assert not held.keys() & {"moto", "rich", "typer", "werkzeug"}


def test_all_its_native_code_is_for_arm64_and_python_3_13(site):
    libraries = list(site.rglob("*.so"))
    assert {struct.unpack_from("<H", path.read_bytes(), 18)[0] for path in libraries} == {AARCH64}
    assert {path.suffixes[-2] for path in libraries} <= {".cpython-313-aarch64-linux-gnu", ".abi3"}


def test_it_carries_the_starter_catalog_and_the_consoles_files(site):
    assert (site.parent / "starter-catalog.yaml").read_bytes() == STARTER_CATALOG.read_bytes()
    assert (site / "roundsman/web/console/templates/base.html").is_file()
    assert (site / "roundsman/web/console/static/console.css").is_file()


def test_python_3_13_uses_its_bytecode_though_the_files_times_are_lost(site, tmp_path):
    if "cpython-3.13" not in run(UV, "python", "list", "--only-installed"):
        pytest.skip("There is no Python 3.13 here, so the layer was built without bytecode.")
    assert len(list(site.rglob("*.cpython-313.pyc"))) == len(list(site.rglob("*.pyc"))) == len(list(site.rglob("*.py")))
    console = site / "roundsman/web/console"
    assert len(list(console.glob("__pycache__/templates/*"))) == len(list(console.rglob("*.html")))
    shutil.copytree(site / "roundsman", tmp_path / "roundsman", copy_function=shutil.copyfile)
    python = [UV, "run", "--no-project", "--python", "3.13", "python", "-B", "-v"]
    output = run(*python, "-c", "import roundsman.errors", cwd=tmp_path)
    assert f"code object from '{tmp_path}/roundsman/__pycache__/errors.cpython-313.pyc'" in output
