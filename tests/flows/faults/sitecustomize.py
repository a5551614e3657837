"""Makes some input files misbehave, in every Python process that a test starts.

slow*.ini    A pool's worker that opens one writes its pid to `held`, and waits while `hold` exists.
flaky.ini    Each file named `fault*` is used up by one failure to open it.

Those files are in the folder that OPPFLOW_TEST_FAULTS names.
"""

import errno
import os
import sys
import time
from pathlib import Path

CONTROL = Path(os.environ["OPPFLOW_TEST_FAULTS"])


def watch(event, details):
    if event != "open" or not str(details[0]).endswith(".ini"):
        return
    name = os.path.basename(details[0])
    if name == "flaky.ini" and (fault := next(CONTROL.glob("fault*"), None)):
        fault.unlink()
        raise OSError(errno.EIO, os.strerror(errno.EIO), details[0])
    if name.startswith("slow") and (CONTROL / "hold").exists():
        import multiprocessing

        if not multiprocessing.current_process().name.startswith("Fork"):
            time.sleep(0.35)  # Long enough for the rest to be worth a pool.
            return
        (CONTROL / "held").write_text(str(os.getpid()))
        while (CONTROL / "hold").exists():
            time.sleep(0.05)


sys.addaudithook(watch)
