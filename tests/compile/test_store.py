import os
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from oppflow.compile.model import UNKNOWN_SOURCE, KernelKey, StoreSettings
from oppflow.compile.store import KernelStore, StoredFile, StoredKernel

FILES = {"k.json": b"{}", "k.o": b"\x7fELF" * 250, "more/k_1.o": b""}


def key(name="k", **parts):
    return KernelKey("Add", "Ascend910B1", name, {"the entry": name, **parts})


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def stored(tmp_path):
    return sorted(tmp_path.glob("store/v1/kernels/*/*"))


@pytest.fixture
def compiled(tmp_path):
    (tmp_path / "compiled/more").mkdir(parents=True)
    for name, data in FILES.items():
        (tmp_path / "compiled" / name).write_bytes(data)
    return tmp_path / "compiled"


@pytest.fixture
def store(tmp_path):
    return KernelStore(StoreSettings(str(tmp_path / "store")))


@pytest.fixture
def into(tmp_path):
    return tmp_path / "into"


def test_a_kernel_comes_back_whole(store, compiled, into):
    (compiled / "k.o").chmod(0o755)
    assert store.restore(key(), into) is None
    store.add(key(), compiled, 12.5)
    assert store.restore(key(a="1"), into) is None
    assert store.restore(key(), into) == 12.5
    assert files_in(into) == FILES
    assert store.differences(key(), into) == []


def test_differences_name_changed_missing_and_extra_files(store, compiled):
    store.add(key(), compiled, 1)
    (compiled / "k.o").write_bytes(b"other")
    (compiled / "k.json").rename(compiled / "l.json")
    assert store.differences(key(), compiled) == ["k.json", "k.o", "l.json"]


def test_a_miss_says_why(store, compiled, into, tmp_path):
    first = key(a="1", b="1")
    assert store.why_missed(first) == "not compiled before"
    store.add(first, compiled, 1)
    assert store.why_missed(key(a="2", c="1")) == "a changed, c is new, b is no longer used"
    assert store.why_missed(key(c="1", d="1", e="1")).endswith("e is new, and 2 more")
    store.add(key(a="2", b="1"), compiled, 1)
    store.restore(first, into)
    assert store.why_missed(key(a="1", b="2")) == "b changed"
    shutil.rmtree(tmp_path / "store/v1/kernels")
    assert store.why_missed(first) == "its stored copy was removed or damaged"


def test_a_kernel_of_unknown_source_is_never_stored(store, compiled, into):
    unknown = key(**{UNKNOWN_SOURCE: ""})
    store.add(unknown, compiled, 1)
    assert store.restore(unknown, into) is None
    assert store.why_missed(unknown) == UNKNOWN_SOURCE


def test_any_damage_is_a_miss_and_the_next_compile_mends_it(store, compiled, into, tmp_path):
    store.add(key("other"), compiled, 1)
    [other] = stored(tmp_path)
    store.add(key(), compiled, 1)
    [path] = set(stored(tmp_path)) - {other}
    data = path.read_bytes()
    places = range(0, len(data), 13)
    flipped = (data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in places)
    for damaged in (*(data[:at] for at in places), *flipped, other.read_bytes()):
        path.write_bytes(damaged)
        assert store.restore(key(), into) is None
    path.unlink()
    os.mkfifo(path)
    assert store.restore(key(), into) is None
    assert not into.exists()
    store.add(key(), compiled, 2)
    assert store.restore(key(), into) == 2


@pytest.mark.parametrize("name", ["../out.o", "@/out.o", "link/out.o", "", "a\0b"])
def test_a_stored_name_stays_in_the_output_folder(store, into, tmp_path, name):
    into.mkdir()
    (into / "link").symlink_to(tmp_path)
    names = (b"k.o", name.replace("@", str(tmp_path)).encode())
    kernel = StoredKernel(1, dict.fromkeys(names, StoredFile(b"x", executable=False)))
    store._write(store._kernel_path(key()), kernel)
    assert store.restore(key(), into) is None
    assert os.listdir(into) == ["link"]
    assert not (tmp_path / "out.o").exists()


def test_a_store_that_cannot_be_written_says_so_and_fails_nothing(store, compiled, into, tmp_path):
    (tmp_path / "store").write_text("a file")
    store.add(key(), compiled, 1)
    store.trim()
    assert store.restore(key(), into) is None
    assert store.problem == f"kernels cannot be stored in {tmp_path}/store: File exists"


def test_a_write_that_stops_halfway_leaves_nothing(store, compiled, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        store.add(key(), compiled, 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert store.problem.endswith("File too large")
    assert not stored(tmp_path)


def test_trimming_takes_the_least_recently_used_and_only_its_own(store, compiled, into, tmp_path):
    for name in "abc":
        store.add(key(name), compiled, 1)
    path = stored(tmp_path)[0]
    foreign = [path.with_name("notes.txt"), tmp_path / "store" / path.name]
    abandoned, in_progress = path.with_suffix(".a.tmp"), path.with_suffix(".b.tmp")
    for each in (*foreign, abandoned):
        each.write_bytes(b"x" * 5000)
    for each in tmp_path.glob("store/**/*"):
        os.utime(each, (1, 1))
    in_progress.touch()
    store.restore(key("a"), into)
    KernelStore(StoreSettings(str(tmp_path / "store"), max_bytes=1500)).trim()
    assert [store.restore(key(name), into) for name in "abc"] == [1, None, None]
    assert all(each.exists() for each in (*foreign, in_progress))
    assert not abandoned.exists()


def test_a_long_run_stays_within_the_limit(compiled, tmp_path):
    store = KernelStore(StoreSettings(str(tmp_path / "store"), max_bytes=5000))
    for number in range(20):
        store.add(key(str(number)), compiled, 1)
    assert 3000 < sum(map(len, files_in(tmp_path / "store").values())) <= 5000


def test_entries_are_as_open_as_the_store(store, compiled, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store").chmod(0o777)
    store.add(key(), compiled, 1)
    assert {p.stat().st_mode & 0o777 for p in tmp_path.glob("store/**/*")} == {0o777, 0o666}


def test_readers_see_whole_kernels_while_others_write_and_trim(compiled, tmp_path):
    def build(number):
        store = KernelStore(StoreSettings(str(tmp_path / "store"), max_bytes=2500))
        store.add(key(str(number % 3)), compiled, 1)
        assert not store.problem
        into = tmp_path / f"into{number}"
        return store.restore(key(str(number % 3)), into) and files_in(into)

    with ThreadPoolExecutor(8) as pool:
        restored = list(filter(None, pool.map(build, range(60))))
    assert restored
    assert all(files == FILES for files in restored)


def test_a_store_of_format_1_stays_readable(store, into, tmp_path):
    path = tmp_path / "store/v1/kernels/17/17247d91a34f06cb96bda9417b23a909"
    path.parent.mkdir(parents=True)
    written = (
        "148f588d023e8a6990dc2a307f935c1e82a77365636f6e6473cb4000000000000000a566696c6573"
        "81c4036b2e6f82a464617461c404636f6465aa65786563757461626c65c2"
    )
    path.write_bytes(bytes.fromhex(written))
    assert store.restore(key(), into) == 2
    assert files_in(into) == {"k.o": b"code"}
