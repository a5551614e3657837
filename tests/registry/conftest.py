import pytest

from oppflow.registry.api import merge_registry


@pytest.fixture
def merge(project, monkeypatch):
    """Merges two texts, saved as native.yaml and plugin.yaml in the current folder."""

    def run(plugin, native="backend: NPU\n", torch="2.1.0", **options):
        monkeypatch.chdir(project({"native.yaml": native, "plugin.yaml": plugin}))
        return merge_registry("native.yaml", "plugin.yaml", torch, **options)

    return run
