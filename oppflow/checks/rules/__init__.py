"""The checks, a module for each subject. Importing one registers its checks."""

from oppflow.checks.rules import (  # noqa: F401
    cmake_socs,
    dependencies,
    host_access,
    host_dtypes,
    host_registrations,
    kernel_entry,
    kernel_keys,
    kernel_templates,
    prototype_definition,
    prototype_file,
    tiling_fields,
    tiling_structs,
    unbuilt_sources,
)
