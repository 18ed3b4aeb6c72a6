import hashlib
import os
from pathlib import Path

import pytest
import services

from ugl.runtime import storage
from ugl.runtime.digest import digest
from ugl.runtime.storage import atomic_write, locate


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_failed_write_leaves_the_old_content_and_no_draft(tmp_path, is_folder):
    (target := tmp_path / "target").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(target) as draft:
        Path(draft).mkdir() if is_folder else Path(draft).write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_write_makes_its_folder_and_appears_only_at_the_end(tmp_path):
    with atomic_write(target := tmp_path / "new/target") as draft:
        Path(draft).write_text("whole")
        assert not target.exists()
    assert [path.read_text() for path in target.parent.iterdir()] == ["whole"]


def test_digests_are_those_that_registered_models_carry(tmp_path):
    (tmp_path / "weights").write_text("abc")
    (tmp_path / ".hidden").write_text("ignored")
    of_file = hashlib.sha256(b"abc")
    assert digest("abc") == digest(tmp_path / "weights") == of_file.hexdigest()
    assert digest(tmp_path) == hashlib.sha256(b"weights" + of_file.digest()).hexdigest()


@pytest.mark.slow
def test_an_object_too_large_for_one_s3_copy_is_moved_in_parts(tmp_path, monkeypatch):
    content = os.urandom(20 * 2**20)
    monkeypatch.setattr(storage, "LARGEST_S3_COPY", 2**20)
    with services.s3(tmp_path) as bucket:
        for name, value in bucket.env.items():
            monkeypatch.setenv(name, value)
        files, target = locate(f"{bucket.url}/folder/large")
        with atomic_write(target, files) as draft, files.open_output_stream(draft) as stream:
            stream.write(content)
        with files.open_input_file(target) as file:
            assert file.metadata()["ETag"].endswith(b'-3"') and file.read() == content
        assert not files.get_file_info(draft).is_file
