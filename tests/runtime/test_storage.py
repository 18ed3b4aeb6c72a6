import hashlib
from pathlib import Path

import pytest

from ugl.runtime.digest import digest
from ugl.runtime.storage import atomic_write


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
