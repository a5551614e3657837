"""The Prefect flow, and the ways to run it: ad hoc, and on a schedule."""

import oppflow.tasks  # noqa: F401  (turns telemetry off before anything here imports Prefect)
