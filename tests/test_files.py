"""Writing files, and the command's cache of programs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from jaxalg._files import locked, replacing


def write(path, data):
    with replacing(path) as file:
        file.write(data)


def test_writing_touches_no_other_file(tmp_path):
    others = [tmp_path / name for name in ("x.partial", "x.lock", ".x.partial")]
    for other in others:
        other.write_text("the user's own")
    with locked(path := tmp_path / "x"):
        write(path, b"new")
    assert set(tmp_path.iterdir()) == {path, *others}
    assert all(other.read_text() == "the user's own" for other in others)
    assert path.stat().st_mode == others[0].stat().st_mode


def test_the_longest_name_can_be_written(tmp_path):
    with locked(path := tmp_path / ("x" * 255)):
        write(path, b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.skipif(os.name != "posix", reason="Windows may refuse the second")
def test_two_writers_each_leave_a_whole_file(tmp_path):
    path, contents = tmp_path / "x", [b"a" * 9000, b"b" * 70]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            list(pool.map(write, [path] * 2, contents))
            assert path.read_bytes() in contents
    assert list(tmp_path.iterdir()) == [path]


def test_a_lock_clears_what_a_killed_writer_left(tmp_path):
    path = tmp_path / "x"
    (unfinished := replacing(path)).__enter__()
    assert len(list(tmp_path.iterdir())) == 1
    with locked(path):
        pass
    assert not list(tmp_path.iterdir())
    del unfinished


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache by XDG_CACHE_HOME")
def test_the_cache_of_programs_mends_an_entry_that_was_cut(tmp_path):
    script = """
import jax, jaxalg
jax.jit(abs)(1)  # by which JAX has settled on no cache
jaxalg.keep_programs()
print(jax.jit(lambda x: x * x)(7))
"""
    env = {k: v for k, v in os.environ.items() if "CACHE_DIR" not in k}
    env["XDG_CACHE_HOME"] = str(tmp_path)

    def run():
        done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True)
        assert done.stdout == b"49\n" and b"Error reading" not in done.stderr

    run()
    (entry,) = tmp_path.glob("jaxalg/programs/*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    run()
    assert entry.stat().st_size > 100


def test_programs_are_kept_in_the_folder_that_is_named(tmp_path):
    script = """
import os, jax, jaxalg, pytest
with pytest.raises(OSError):
    jaxalg.keep_programs("file/programs")
jaxalg.keep_programs("mine/programs")
os.chdir("mine")
jax.jit(lambda x: x * x)(7)
"""
    (tmp_path / "file").touch()
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)
    assert len(list(tmp_path.glob("mine/programs/*lambda*-cache"))) == 1
