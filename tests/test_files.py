import errno
import os

import pytest

from pspunn.files import probe_folder, write_text


def test_a_full_disk_leaves_the_old_file_and_names_it(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "model.json"
    write_text(path, "old")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        write_text(path, "new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_and_the_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(mode=0o600)
    link.symlink_to(real)
    write_text(link, "né")
    assert link.is_symlink()
    assert real.read_bytes() == b"n\xc3\xa9"
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_forbidden_folder_is_tried_once(tmp_path, monkeypatch):
    def forbid(path, *_):
        tried.append(path)
        raise PermissionError(13, "Access is denied")

    tried = []
    probe_folder(tmp_path)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(type(tmp_path), "open", forbid)
    with pytest.raises(PermissionError):
        probe_folder(tmp_path)
    assert len(tried) == 1
