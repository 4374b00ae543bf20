import os
import subprocess
import sys
from pathlib import Path

import pytest

from bayesift.kernels.jit import kernel


@pytest.fixture
def run(tmp_path):
    """In a new process, a kernel's value and its cache hits, given what its callee returns."""
    (tmp_path / "outer.py").write_text(
        "import sys\nfrom bayesift.kernels.jit import kernel\nfrom inner import value\n"
        "@kernel\ndef run(): return value()\n"
        "exec(sys.argv[1])\nprint(run(), len(run.stats.cache_hits))"
    )

    def run(value, first=""):
        source = f"from bayesift.kernels.jit import routine\n@routine\ndef value(): return {value}"
        (tmp_path / "inner.py").write_text(source)
        folders = {"NUMBA_CACHE_DIR": f"{tmp_path}/cache", "XDG_CACHE_HOME": f"{tmp_path}/home"}
        environment = os.environ | folders | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "outer.py", first]
        return subprocess.check_output(command, env=environment, text=True).strip()

    return run


def test_the_cache_is_used_until_a_callee_changes(run, tmp_path):
    assert [run(1), run(1), run(2)] == ["1 0", "1 1", "2 0"]
    for path in tmp_path.rglob("*.nbc"):
        os.utime(path, (0, 0))
    assert run(3) == "3 0"
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_full_disk_during_an_upgrade_leaves_no_old_code(run):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert [run(1), run(2, full), run(2)] == ["1 0", "2 0", "2 0"]


def test_an_upgrade_under_a_running_program_leaves_no_old_code(run):
    upgrade = (
        "import inner, pathlib; path = pathlib.Path(inner.__file__);"
        "path.write_text(path.read_text().replace('1', '2'))"
    )
    assert [run(1, upgrade), run(2)] == ["1 0", "2 0"]


@pytest.mark.parametrize("length", [0, 100])
def test_a_truncated_cache_is_written_again(run, tmp_path, length):
    run(1)
    os.truncate(next(tmp_path.rglob("*.nbc")), length)
    assert [run(1), run(1)] == ["1 0", "1 1"]


def test_a_cache_that_cannot_be_written_is_still_read(run, tmp_path):
    run(1)
    read_only = (  # Permissions would not stop root.
        "def refuse(event, arguments):\n"
        "    if event == 'open' and arguments[1] == 'w' and '/cache/' in arguments[0]:\n"
        "        raise PermissionError\n"
        "sys.addaudithook(refuse)"
    )
    assert [run(value, read_only) for value in (1, 2, 2)] == ["1 1", "2 0", "2 1"]
    assert len(list(tmp_path.glob("cache/*/*.nbc"))) == 1


def test_kernels_work_without_a_cache_folder(monkeypatch):
    monkeypatch.setattr("bayesift.kernels.cache._folders", lambda: [Path(__file__, "none")])
    assert kernel(lambda x: x + 1)(1) == 2
