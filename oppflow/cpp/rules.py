"""What can stop the reading of C++."""

from oppflow.core.findings import Severity
from oppflow.core.rules import Rule

CPP_UNREADABLE = Rule(
    "cpp-unreadable",
    Severity.ERROR,
    finds="C++ that is malformed, uses a construct that oppflow cannot evaluate, or gives a "
    "result that depends on a macro set by the build.",
    why="oppflow compiles nothing, and a guess could put wrong metadata into the package.",
    fix="correct the line or write it in plainer C++, or exclude the file",
    fatal=True,
)
