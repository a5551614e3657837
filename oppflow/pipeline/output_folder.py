"""The output folder as a whole: its lock, its list of vendors, and its reports."""

import contextlib
import errno
import fcntl
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from glob import glob

from oppflow.core.files import without_waiting, write_atomically
from oppflow.core.findings import UsageError
from oppflow.pipeline.plan import Plan
from oppflow.pipeline.source import forget_source
from oppflow.pipeline.tables import Tables
from oppflow.publish.commit import recover
from oppflow.publish.manifest import Manifest, manifest_path, published_vendors
from oppflow.publish.write import FILE_MODE
from oppflow.reports import html
from oppflow.reports.record import STEPS, RunRecord
from oppflow.reports.tables import FILE_NAMES, Summaries, summaries
from oppflow.vendors.priority import priority_bytes, read_priority
from oppflow.vendors.walk import OUTPUT_FOLDERS, OUTPUT_MARKER
from oppflow.work.cache import Cache
from oppflow.work.file_state import Stamps
from oppflow.work.pool import Pool

REPORT = "reports/index.html"
_PRIORITY = "vendors/config.ini"


@contextlib.contextmanager
def claimed(plan: Plan, say: Callable[[str], None]) -> Iterator[None]:
    """Hold the output folder for one build. Another build into it waits its turn."""
    _refuse_overlap(plan)
    marker = f"{plan.out}/{OUTPUT_MARKER}"
    if not os.path.isdir(marker) and _is_foreign_page(f"{plan.out}/{REPORT}"):
        raise UsageError(f"{plan.out}/{REPORT} was not written by oppflow; choose another --out")
    with contextlib.ExitStack() as stack:
        try:
            os.makedirs(marker, exist_ok=True)
            lock = stack.enter_context(open(f"{marker}/lock", "ab", opener=without_waiting))
        except OSError as error:
            raise UsageError(f"cannot write to {plan.out}: {error.strerror}") from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise
            say(f"waiting for another build into {plan.out}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        _clean_up_after_a_kill(plan.out)
        yield


def retire_vendors(plan: Plan, pool: Pool, run_id: str) -> list[str]:
    """Remove the output of vendors that their configuration or root no longer has."""
    retired = []
    for name in sorted(set(published_vendors(plan.out)) - {vendor.name for vendor in plan.vendors}):
        from oppflow.publish.origin import comes_from
        from oppflow.publish.publisher import Publisher

        publisher = Publisher(name, Stamps(plan.out), pool, Cache(None), run_id)
        is_gone = any(comes_from(publisher.manifest, origin, plan.out) for origin in plan.origins)
        if is_gone and not plan.selection:
            forget_source(plan.out, name)
            remove_reports(plan.out, name)
            # Last, because only the manifest makes a later run try again.
            publisher.publish({}, Manifest(), "", archive=False)
            retired.append(name)
    return retired


def remove_reports(out: str, vendor: str) -> None:
    """Remove a vendor's tables, logs and steps' files."""
    _write_files(f"{out}/reports/{vendor}", {}, FILE_NAMES)
    shutil.rmtree(logs_folder(out, vendor), ignore_errors=True)
    write_steps(Stamps(out), vendor, {})


def write_priority(out: str, vendors: list[str]) -> None:
    """List these vendors in this order. Vendors from elsewhere keep their places."""
    path, ours = f"{out}/{_PRIORITY}", f"{out}/{OUTPUT_MARKER}/wrote-config-ini"

    def is_there(name: str) -> bool:
        return os.path.isdir(f"{out}/vendors/{name}")

    owned = list(filter(is_there, published_vendors(out)))
    names = [name for name in vendors if name in owned]
    existing = read_priority(path)
    is_ours = existing is None or os.path.exists(ours)
    listed = [n for n in existing.names if is_there(n) or not is_ours] if existing else []
    slots = [name for name in names if name not in listed] + listed
    if is_ours:
        slots += [name for name in owned if name not in slots]
    in_order = iter(names)
    order = [next(in_order) if name in names else name for name in slots]
    if not names and existing and order == list(existing.names):
        return
    if is_ours and order:
        write_atomically(ours, b"")
        write_atomically(path, priority_bytes(order))
        os.chmod(path, FILE_MODE)
    elif is_ours and existing:
        os.unlink(path)
    elif existing and names:
        write_atomically(path, priority_bytes(order, existing.other_lines))


def write_reports(record: RunRecord, plan: Plan, tables: Tables) -> dict[str, Summaries]:
    """Returns the summaries by vendor."""
    shown = {}
    for vendor in record.vendors:
        files = tables.of(vendor, plan.cache(vendor.name))
        _write_files(f"{plan.out}/reports/{vendor.name}", files, FILE_NAMES)
        shown[vendor.name] = summaries(files)
    write_atomically(f"{plan.out}/{REPORT}", html.page(record, shown))
    return shown


def logs_folder(out: str, vendor: str) -> str:
    """It holds the logs of the vendor's last compile, and no earlier ones."""
    return f"{out}/steps/{vendor}/compile-logs"


def write_steps(live: Stamps, vendor: str, documents: dict[str, bytes]) -> None:
    """The files are stamped in `live`, so that the next run notices if one is lost."""
    files = {f"{step}.json": data for step, data in documents.items()}
    _write_files(f"{live.root}/steps/{vendor}", files, [f"{step}.json" for step in STEPS])
    for name in files:
        live.renew(f"steps/{vendor}/{name}")


def _write_files(folder: str, files: dict[str, bytes], ours: Collection[str]) -> None:
    """Write `files`, and remove the names in `ours` that are not among them."""
    for name, data in files.items():
        write_atomically(f"{folder}/{name}", data)
    for name in set(ours) - files.keys():
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{folder}/{name}")
    with contextlib.suppress(OSError):
        os.rmdir(folder)


def _clean_up_after_a_kill(out: str) -> None:
    recover(out)
    for pattern in ("vendors/.config.ini.*.tmp", manifest_path(".*") + ".*.tmp"):
        for path in glob(pattern, root_dir=out):
            os.unlink(f"{out}/{path}")
    # The build may have been killed after it added or removed a vendor, but before it listed them.
    write_priority(out, [])


def _refuse_overlap(plan: Plan) -> None:
    written = tuple(f"{plan.out}/{folder}/" for folder in OUTPUT_FOLDERS)
    for vendor in plan.vendors:
        if vendor.config.git:
            continue
        if vendor.root == plan.out or (vendor.root + "/").startswith(written):
            raise UsageError(
                f"writing to {plan.out} would change the inputs in {vendor.root}; "
                "choose another --out"
            )


def _is_foreign_page(path: str) -> bool:
    try:
        with open(path, "rb", opener=without_waiting) as page:
            return b"oppflow" not in page.read(4096)
    except OSError:
        return False
