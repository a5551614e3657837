"""The kernels that a project's build would compile, worked out without CANN."""
