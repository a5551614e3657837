import os

import pytest

from oppflow.core.files import MAX_FILE_BYTES, read_text, write_atomically
from oppflow.core.findings import InputError
from oppflow.core.text import decode

TEXT = "[Add]\n# 加法\nx=1\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_way_of_saving_reads_the_same(encoding, ending):
    assert decode(TEXT.replace("\n", ending).encode(encoding), "a.ini") == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ab\ncd\xff\xff\n", "a.ini:2: the encoding is not UTF-8, UTF-16 or GB18030"),
        (b"ab\n\ncd\0", "a.ini:3: holds a NUL byte, so it is not text"),
    ],
)
def test_bytes_that_are_not_text_are_located(data, message):
    with pytest.raises(InputError) as caught:
        decode(data, "a.ini")
    assert str(caught.value) == message


def test_a_huge_file_and_a_pipe_are_refused_without_being_read(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="larger than the limit of 64 MiB"):
        read_text(tmp_path / "huge")
    with pytest.raises(InputError, match="not a regular file"):
        read_text(tmp_path / "pipe")


def test_a_write_keeps_permissions_and_skips_equal_content(tmp_path):
    path = tmp_path / "new/a"
    assert write_atomically(path, b"one")
    path.chmod(0o640)
    assert not write_atomically(path, b"one")
    assert write_atomically(path, b"two")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"two", 0o640)
    assert os.listdir(path.parent) == ["a"]
