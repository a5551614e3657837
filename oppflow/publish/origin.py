"""Telling whether published output came from a project, even if either has moved since."""

import os

from msgspec.structs import replace

from oppflow.publish.manifest import Manifest, published_vendors, read_manifest, write_manifest


def comes_from(published: Manifest, origin: str, out: str) -> bool:
    """Whether the origin has kept its place, or has kept its place relative to the output."""
    if published.origin == origin:
        return True
    return published.relative_origin == os.path.relpath(origin, out)


def is_same_project(published: Manifest, new: Manifest, out: str) -> bool:
    """Of two manifests of one vendor name: whether they have one origin, which may have moved.

    An origin has moved if nothing is left in its old place and the new one has some of its ops.
    """
    if comes_from(published, new.origin, out):
        return True
    # An origin from the environment is a list of folders.
    old_places = published.origin, *published.origin.split(":")
    return (
        not any(map(os.path.exists, old_places))
        and _is_configuration(published.origin) == _is_configuration(new.origin)
        and not _ops_of(published).isdisjoint(new.ops)
    )


def is_unrelated(published: Manifest, new: Manifest, out: str) -> bool:
    """Of two manifests of one vendor name: whether they share neither their origin nor any op."""
    old_ops = _ops_of(published)
    if not old_ops or not new.ops:
        return False
    return old_ops.isdisjoint(new.ops) and not comes_from(published, new.origin, out)


def follow_move(published: Manifest, new: Manifest, out: str) -> None:
    """If one vendor shows that its origin has moved, record that for all vendors of the origin."""
    has_moved = (published.origin, published.relative_origin) != (new.origin, new.relative_origin)
    if has_moved and new.files and is_same_project(published, new, out):
        for vendor in published_vendors(out):
            other = read_manifest(out, vendor)
            if other.origin == published.origin:
                moved = replace(other, origin=new.origin, relative_origin=new.relative_origin)
                write_manifest(out, vendor, moved)


def _ops_of(manifest: Manifest) -> set[str]:
    # Earlier releases listed no ops, but they tagged the kernels and headers with theirs.
    return {*manifest.ops, *(tag.op for tag in manifest.files.values() if tag.op)}


def _is_configuration(origin: str) -> bool:
    return origin.endswith((".yaml", ".yml"))
