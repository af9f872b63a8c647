import hashlib
import os

import pytest

from lvae_jax.base import files


@pytest.fixture
def reads(monkeypatch, tmp_path):
    seen, read = [], files.sha256_of_files
    monkeypatch.setenv("LVAE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(files, "sha256_of_files", lambda paths: seen.append(paths) or read(paths))
    return seen


def test_a_file_is_hashed_again_only_once_it_has_changed(reads, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CLOCK_TICK_SECONDS", -1)
    (file := tmp_path / "weights").write_bytes(b"old")
    found = {files.cached_sha256([file]) for _ in range(3)}
    assert (found, len(reads)) == ({hashlib.sha256(b"old").hexdigest()}, 1)

    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(b"new")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` does
    assert files.cached_sha256([file]) == hashlib.sha256(b"new").hexdigest()


def test_a_file_that_was_just_written_is_not_remembered(reads, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CLOCK_TICK_SECONDS", 3600)
    (file := tmp_path / "weights").write_bytes(b"old")
    assert files.cached_sha256([file]) == files.cached_sha256([file])
    assert len(reads) == 2
