"""Running a project's own build, with a cache in place of its kernel compiler."""
