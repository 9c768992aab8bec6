import json
import os
import subprocess
import sys
import zipfile

import pytest
from stable_baselines3 import PPO

from glassrl.agents import GALOIS, InstantScrum
from glassrl.agents.common.persistence.storage import write_file_atomically


@pytest.fixture
def saved(case, tmp_path):
    case.create_model().learn(3_000).save(tmp_path / "model.zip")
    return tmp_path / "model.zip"


def test_holds_a_format_version_and_no_pickled_class_of_ours(saved):
    with zipfile.ZipFile(saved) as archive:
        data = json.loads(archive.read("data"))
        assert not any(
            b"glassrl" in archive.read(name) for name in archive.namelist() if ".pth" in name
        )
    assert data["format_version"] == 2
    pickled = [
        value[":type:"] for value in data.values() if isinstance(value, dict) and ":type:" in value
    ]
    assert pickled and not any(
        "glassrl" in kind or "'dict'" in kind or "'list'" in kind for kind in pickled
    )


def test_a_failed_save_leaves_the_earlier_file_whole(case, saved, monkeypatch):
    def raise_disk_full(_):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        case.create_model().save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_a_truncated_file_gets_a_clear_error(case, saved):
    saved.write_bytes(saved.read_bytes()[:-200])
    with pytest.raises(ValueError, match="truncated"):
        case.agent.load(saved)


def test_a_newer_format_gets_a_clear_error(case, saved):
    newer = saved.with_name("newer.zip")
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(newer, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b'"format_version": 2', b'"format_version": 99')
            )
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        case.agent.load(newer)


def test_another_algorithms_model_gets_a_clear_error(case, saved):
    with pytest.raises(ValueError, match="can't load"):
        (GALOIS if case.agent is InstantScrum else InstantScrum).load(saved)
    PPO("MlpPolicy", "CartPole-v1", device="cpu").save(saved)
    with pytest.raises(ValueError, match="wasn't saved by a glassrl agent"):
        case.agent.load(saved)


def test_a_write_removes_the_temporary_file_of_a_killed_process_only(tmp_path):
    script = (
        "import os, sys; from pathlib import Path\n"
        "from glassrl.agents.common.persistence.storage import write_file_atomically\n"
        "os.fsync = lambda _: (print(flush=True), sys.stdin.read())\n"
        "write_file_atomically(Path(sys.argv[1]), b'unfinished')"
    )
    command = [sys.executable, "-c", script, tmp_path / "first"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_file_atomically(tmp_path / "second", b"")
        assert len(list(tmp_path.glob("*.tmp"))) == 1
        writer.kill()
    write_file_atomically(tmp_path / "second", b"")
    assert list(tmp_path.iterdir()) == [tmp_path / "second"]
