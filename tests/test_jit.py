import errno
import os
import subprocess
import sys
import tempfile
from importlib.util import spec_from_file_location

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from pspunn.jit import announcing_compilation, compiled


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def double(x):
    return 2 * x


def announcement(function, capsys):
    with announcing_compilation("a kernel"):
        assert compiled()(function)(2) == 4
    return capsys.readouterr().err


def test_a_kernel_is_compiled_once(capsys):
    assert "on first use only" in announcement(double, capsys)
    assert not announcement(double, capsys)


def test_an_edit_to_an_included_file_compiles_the_kernel_again(tmp_path):
    def is_compiled():
        kernel = compiled(spec_from_file_location("included", path))(double)
        assert kernel(2) == 4
        return bool(kernel.stats.cache_misses)

    (path := tmp_path / "included.py").write_text("A = 1")
    assert [is_compiled(), is_compiled()] == [True, False]
    path.write_text("A = 2")
    assert is_compiled()


def test_without_a_cache_the_message_says_how_to_get_one(capsys):
    assert "NUMBA_CACHE_DIR" in announcement(eval("lambda x: 2 * x"), capsys)


def test_a_full_disk_under_the_cache_does_not_fail_the_call(monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_save_data", refuse)
    assert announcement(double, capsys)
    assert not compiled()(double)._cache._cache_file._load_index()


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[::-1]])
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, capsys, ending, damage):
    announcement(double, capsys)
    [path] = tmp_path.rglob(f"*.{ending}")
    path.write_bytes(damage(path.read_bytes()))
    assert announcement(double, capsys)
    assert not announcement(double, capsys)


def test_no_folder_is_probed_with_tempfile_which_hangs_on_windows(monkeypatch, capsys):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    assert "on first use only" in announcement(double, capsys)


WITHOUT_THE_COMPILER = """
import numpy as np, pspunn
X = np.random.default_rng(0).uniform(1, 3, (40, 2))
y = X[:, 0] ** 2 / X[:, 1]
swarms = [
    pspunn.PSPUNNClassifier(max_iter=3, max_hidden=4, backend=name, random_state=0).fit(X, y > 2)
    for name in ("auto", "numba", "numpy")
]
assert all(swarm.history_.equals(swarms[2].history_) for swarm in swarms)
assert np.allclose(pspunn.ProductUnitRegressor().fit(X, y).exponents_, [[2, -1]])
"""


@pytest.mark.slow
def test_fits_work_with_numba_switched_off():
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", WITHOUT_THE_COMPILER], env=environment, check=True)
