"""Runs oppflow, and sends it a signal at a chosen moment.

    python sabotage.py SIGNAL MOMENT ARGUMENT...

MOMENT is a number N, for just before the Nth change to the file system. Or it is a path, for
just before that file is replaced. Or it is "worker" or "parent": that process gets the signal when
a worker opens a kernel. The last line of standard error is the number of changes.
"""

import os
import signal
import sys

from oppflow.cli import main

CHANGES = {"os.rename", "os.link", "os.mkdir", "os.remove", "os.rmdir", "os.chmod"}

name, moment, *arguments = sys.argv[1:]
parent = os.getpid()
changes = 0


def watch(event, details):
    global changes
    if os.getpid() != parent:
        victim = {"worker": os.getpid(), "parent": parent}.get(moment)
        if victim and os.getppid() == parent and event == "open" and "/kernels/" in str(details[0]):
            os.kill(victim, signal.Signals[name])
    elif event in CHANGES:
        changes += 1
        if moment == str(changes) or (event == "os.rename" and moment == str(details[1])):
            os.kill(parent, signal.Signals[name])


sys.dont_write_bytecode = True
sys.addaudithook(watch)
status = main(arguments)
print(changes, file=sys.stderr)
sys.exit(status)
