"""The checks, a module for each subject. Importing one registers its checks."""

from oppflow.checks.rules import kernel_entry, kernel_keys, kernel_templates  # noqa: F401
