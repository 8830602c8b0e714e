"""Checkpoints and the command line."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from jaxalg import __main__, ext
from jaxalg.ext import _growth
from jaxalg.steenrod import A
from tests.ext.checks import C2, JOKER, TOGETHER, differentials, homotopies

pytestmark = TOGETHER
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes or signals")


def every_kind_of_module():
    finite = ext.cell_module(*C2).dual().tensor(ext.projective_space(1, 2)).shift(-1)
    return finite.tensor(ext.presented_module({"x": 0}, ["Sq1 x"])).over(A(2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "resolution.zip"


@pytest.mark.parametrize("make", [every_kind_of_module, lambda: ext.cell_module(*JOKER, name="J")])
def test_a_saved_resolution_goes_on(make, path):
    ext.resolve(module := make(), 9, 4, max_profile=(2, 1)).save(path)
    loaded = ext.load(path)
    assert (loaded.module, loaded.module.name, loaded.max_profile) == (module, module.name, (2, 1))
    expected = ext.resolve(module, 16, 6, max_profile=(2, 1))
    assert differentials(loaded.extend(16, 6)) == differentials(expected)


def test_version_1_opens():
    stored = ext.load(Path(__file__).with_name("version_1.zip"))
    assert stored.module == every_kind_of_module()
    assert differentials(stored) == differentials(ext.resolve(stored.module, 8, 4))


def test_version_2_opens():
    stored = ext.load(Path(__file__).with_name("version_2.zip"))
    assert stored.module == ext.sphere() + ext.sphere().shift(1)
    assert stored.names() == {"top cell": stored.basis(1, 0)[0]}
    fresh = ext.resolve(stored.module, 8, 4).choose_homotopy({(0, 2, 0): "R.x0"})
    assert homotopies(stored) == homotopies(fresh.extend(8, 4, d2=True))
    assert differentials(stored) == differentials(fresh) and stored.lookup("top cell").d2()


def test_version_2_is_still_what_is_written(path):
    stored = Path(__file__).with_name("version_2.zip")
    ext.load(stored).save(path)
    with zipfile.ZipFile(stored) as old, zipfile.ZipFile(path) as new:
        assert {x: new.read(x) for x in new.namelist()} == {x: old.read(x) for x in old.namelist()}


@pytest.mark.parametrize("victim", ["new_generators", "fsync"])
def test_a_run_that_dies_resumes(victim, path, monkeypatch):
    owner = _growth if victim == "new_generators" else os
    original, calls = getattr(owner, victim), []

    def die_now_and_then(*args):
        calls.append(1)
        if len(calls) % 8 == 0:
            raise KeyboardInterrupt
        return original(*args)

    monkeypatch.setattr(owner, victim, die_now_and_then)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            ext.resolve(ext.sphere(), 20, 8, checkpoint=path, checkpoint_seconds=0)
    monkeypatch.undo()
    assert list(path.parent.iterdir()) == [path]
    assert ext.load(path).is_computed(14, 2) and not ext.load(path).is_computed(20, 8)
    resumed = ext.resolve(ext.sphere(), 20, 8, checkpoint=path)
    expected = differentials(ext.resolve(ext.sphere(), 20, 8))
    assert differentials(resumed) == differentials(ext.load(path)) == expected


def test_no_damage_gives_another_resolution(path):
    resolution = ext.resolve(ext.sphere(), 3, 2, checkpoint=path)
    data, refused = path.read_bytes(), 0
    for k in range(len(data)):
        for damaged in data[:k], data[:k] + bytes([data[k] ^ (1 << (k % 8))]) + data[k + 1 :]:
            path.write_bytes(damaged)
            try:
                loaded = ext.load(path)
            except ValueError as error:
                assert "is damaged" in str(error)
                refused += 1
            else:  # the bit was in a date, say
                assert (repr(loaded), loaded.module) == (repr(resolution), resolution.module)
                for new, old in zip(loaded._state.d, resolution._state.d, strict=True):
                    assert np.array_equal(np.concatenate(new.values), np.concatenate(old.values))
    assert refused > 1.5 * len(data)


@pytest.mark.parametrize(
    ("header", "last_word", "message"),
    [
        ({"version": 4}, 1, "holds version 4"),
        ({"reach": [1, 1, 1]}, 1, "outside"),
        ({}, 1 << 20, "impossible"),
    ],
)
def test_files_that_are_whole_but_wrong(header, last_word, message, path):
    ext.resolve(ext.sphere(), 3, 2, checkpoint=path)
    with zipfile.ZipFile(path) as archive:
        old, words = json.loads(archive.read("header.json")), archive.read("differentials")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", json.dumps(old | header))
        archive.writestr("differentials", words[:-4] + last_word.to_bytes(4, "little"))
        archive.writestr("homotopy", b"")
    with pytest.raises(ValueError, match=message):
        ext.load(path)


def test_a_checkpoint_is_never_lost_to_another_run(path):
    ext.resolve(ext.sphere(), 9, 4, checkpoint=path)
    data = path.read_bytes()
    with pytest.raises(ValueError, match="another module"):
        ext.resolve(ext.cell_module(*C2), 3, checkpoint=path)
    with pytest.raises(ValueError, match="another module"):
        ext.resolve(ext.sphere(A(1)), 3).extend(4, checkpoint=path)
    with pytest.raises(ValueError, match="max_profile"):
        ext.resolve(ext.sphere(), 3, checkpoint=path, max_profile=())
    assert path.read_bytes() == data
    ext.resolve(ext.sphere(), 2, 6).extend(3, 6, checkpoint=path)
    expected = ext.resolve(ext.sphere(), 9, 4).extend(3, 6)
    assert differentials(ext.load(path)) == differentials(expected)


def at_step(monkeypatch, degree, action):
    """Act in the middle of a run."""
    step = _growth.new_generators

    def step_and_act(engine, state, t, filtrations):
        if t == degree:
            action(state)
        return step(engine, state, t, filtrations)

    monkeypatch.setattr(_growth, "new_generators", step_and_act)


@posix_only
def test_a_path_in_use_is_refused(path, monkeypatch):
    other, link = ext.resolve(ext.sphere(), 1, 1), path.with_name("link.zip")
    link.symlink_to(path)

    def intrude(_):
        for call in lambda: other.extend(2, checkpoint=link), lambda: other.save(path):
            with pytest.raises(BlockingIOError, match="another run"):
                call()
        link.unlink()

    at_step(monkeypatch, 5, intrude)
    ext.resolve(ext.sphere(), 6, 2, checkpoint=path)
    assert list(path.parent.iterdir()) == [path] and ext.load(path).is_computed(6, 2)


def test_an_interrupt_saves_what_is_finished(path, monkeypatch):
    def interrupt_halfway(state):
        state.d[1].values.append(np.ones(1, np.uint32))
        state.d[1].degrees.append(8)
        raise KeyboardInterrupt

    at_step(monkeypatch, 8, interrupt_halfway)
    with pytest.raises(KeyboardInterrupt):
        ext.resolve(ext.sphere(), 9, 3, checkpoint=path)
    monkeypatch.undo()
    assert ext.load(path).is_computed(6, 1) and not ext.load(path).is_computed(7, 1)
    expected = ext.resolve(ext.sphere(), 9, 3)
    assert differentials(ext.load(path).extend(9, 3)) == differentials(expected)


@posix_only
@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", -15), ("SIGKILL", -9)])
def test_a_signal_ends_the_command_quietly_and_frees_the_path(name, status, path):
    script = f"""
import signal, sys
from jaxalg import __main__
from jaxalg.ext import _growth
signal.signal(signal.SIGINT, signal.default_int_handler)
step = _growth.new_generators
def step_or_signal(engine, state, t, filtrations):
    return signal.raise_signal(signal.{name}) if t == 2 else step(engine, state, t, filtrations)
_growth.new_generators = step_or_signal
__main__.main(["ext", "sphere", "--stem", "9", "--checkpoint", sys.argv[1]])
"""
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert run.returncode == status and "Traceback" not in run.stderr
    assert ext.load(path).is_computed(0, 0)
    assert ext.load(path).is_computed(1, 0) == (getattr(signal, name) != signal.SIGKILL)
    assert ext.resolve(ext.sphere(), 3, checkpoint=path).dimension(3, 1) == 1
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_links_and_modes_survive(path):
    ext.resolve(ext.sphere(), 3, checkpoint=path)
    path.chmod(0o640)
    (link := path.with_name("link.zip")).symlink_to(path)
    ext.resolve(ext.sphere(), 8, checkpoint=link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert ext.load(path).is_computed(8, 1)


def refuse(*_):
    raise PermissionError("access is denied")


def test_a_failed_save_warns_and_the_run_goes_on(path, monkeypatch):
    with monkeypatch.context() as failing:
        at_step(monkeypatch, 3, lambda _: failing.setattr(os, "replace", refuse))
        at_step(monkeypatch, 4, lambda _: failing.undo())
        with pytest.warns(UserWarning, match="was not saved.*denied"):
            ext.resolve(ext.sphere(), 4, 2, checkpoint=path, checkpoint_seconds=0)
    assert ext.load(path).is_computed(4, 2)


def test_a_failed_last_save_raises_and_holds_the_result(path, monkeypatch, capsys):
    with monkeypatch.context() as failing:
        at_step(monkeypatch, 3, lambda _: failing.setattr(os, "replace", refuse))
        with pytest.raises(ext.SaveError, match=r"was not saved.*denied") as error:
            ext.resolve(ext.sphere(), 4, 2, checkpoint=path)
    assert error.value.resolution.dimension(3, 2) == 1 and not ext.load(path).is_computed(3, 2)
    with monkeypatch.context() as failing, pytest.raises(SystemExit, match="was not saved"):
        __main__.main(["ext", "sphere", "--stem", "3", "--checkpoint", str(path)])
    assert "    3    3    1" in capsys.readouterr().out


def test_a_failed_output_loses_neither_the_old_file_nor_the_table(tmp_path, capsys, monkeypatch):
    (old := tmp_path / "table.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(SystemExit, match=r"table\.csv was not written"):
        __main__.main(["ext", "sphere", "--stem", "3", "--csv", str(old)])
    assert "    3    3    1" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(SystemExit):
        __main__.main(["ext", "sphere", "--stem", "3", "--csv", str(old)])
    assert "cannot be written" in capsys.readouterr().err


def test_command_line(tmp_path, capsys, monkeypatch, pyplot):
    monkeypatch.chdir(tmp_path)
    fields = {"p": 2, "type": "finite dimensional module", "gens": C2[0], "actions": C2[1]}
    Path("C2.json").write_text(json.dumps(fields))
    command = ["ext", "C2.json", "--checkpoint", "C2.zip", "--max-profile", "2,1"]
    __main__.main([*command, "--stem", "9"])
    capsys.readouterr()
    __main__.main([*command, "--stem", "2", "--csv", "C2.csv", "--chart", "C2.svg"])
    table = ["stem,s,dim", "0,0,1", "1,1,1", "2,1,1", "2,2,1"]
    assert Path("C2.csv").read_text().splitlines() == table
    assert [",".join(x.split()) for x in capsys.readouterr().out.splitlines()] == table
    assert "Ext of C2" in Path("C2.svg").read_text()
    assert ext.load("C2.zip").is_computed(9, 8)


def test_the_command_with_d2(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = ["--csv", "S.csv", "--chart", "S.json", "--checkpoint", "S.zip"]
    __main__.main(["ext", "sphere", "--stem", "15", "--d2", *outputs])
    table = Path("S.csv").read_text().splitlines()
    assert [",".join(x.split()) for x in capsys.readouterr().out.splitlines()] == table
    assert table[0] == "stem,s,dim,d2_rank,e3_dim" and {"15,1,1,1,0", "14,3,1,0,0"} < set(table)
    e2, e3 = (json.loads(Path(name).read_text())["nodes"] for name in ("S.json", "S_E3.json"))
    assert set(e2) - set(e3) == {"15_1_0", "14_3_0"} and homotopies(ext.load("S.zip"))


def test_the_command_takes_a_homotopy(tmp_path, capsys):
    ext.save_module(ext.cell_module({"x": 0, "y": 1}), module := tmp_path / "M.json")
    command = ["ext", str(module), "--stem", "1", "--filtration", "0", "--d2"]
    with pytest.raises(SystemExit, match=r"does not decide(.|\n)*\(0, 2, 0\): 'y'"):
        __main__.main(command)
    for images, rank in ("zero", 0), ("{}", 0), ("(0, 2, 0): 'y'", 1), ('{(0,2,0):"y"}', 1):
        __main__.main([*command, "--homotopy", images])
        assert capsys.readouterr().out.split()[-5:] == ["1", "0", "1", str(rank), str(1 - rank)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.json --stem 3", "No such file"),
        ("sphere --stem 1000000000", "from 0 to 509"),
        ("sphere --stem 3 --csv nowhere/x.csv", "folder that exists"),
        ("sphere --stem 3 --chart x.doc", "must end in|need matplotlib"),
        ("sphere --stem 3 --d2 --homotopy x3", "expected zero, or images"),
        ("M.json --stem 3 --csv M.json", "their own files"),
        ("M_E3.json --stem 3 --d2 --chart M.json", "their own files"),
    ],
)
def test_command_line_errors(arguments, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit:
        __main__.main(["ext", *arguments.split()])
    assert exit.value.code and re.search(message, f"{exit.value.code}{capsys.readouterr().err}")
