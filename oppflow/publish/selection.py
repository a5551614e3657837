"""What a vendor's output should hold: all that the steps made, less what this run leaves out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from oppflow.core.files import read_text
from oppflow.core.findings import Finding, InputError
from oppflow.core.jsontext import JsonDocument
from oppflow.core.outputs import JsonMember, Output, join_members
from oppflow.core.rules import UNREADABLE
from oppflow.core.selection import Selection
from oppflow.core.socs import Soc
from oppflow.publish.manifest import Tag
from oppflow.work.file_state import Stamps


class Contents(Struct, frozen=True):
    """By path in the output folder."""

    files: dict[str, Output] = {}
    members: dict[str, list[JsonMember]] = {}
    """A path may be in both: then the file is an original, used while no member is left out."""
    configs: dict[str, bytes] = {}
    """Each kernel folder's config as generated, even where `files` holds an original."""
    superseded: frozenset[str] = frozenset()
    """The files of earlier steps that no longer stand."""

    @property
    def ops(self) -> list[str]:
        members = (member.op for members in self.members.values() for member in members)
        return sorted({*members, *(file.op for file in self.files.values() if file.op)})

    @classmethod
    def of(
        cls,
        folder: str,
        files: Iterable[Output] = (),
        members: Iterable[JsonMember] = (),
        configs: Mapping[str, bytes] = {},
        superseded: Iterable[str] = (),
    ) -> "Contents":
        """From paths that start at `folder`."""
        shared = defaultdict(list)
        for member in members:
            shared[f"{folder}/{member.path}"].append(member)
        return cls(
            {f"{folder}/{file.path}": file for file in files},
            dict(shared),
            {f"{folder}/{path}": data for path, data in configs.items()},
            frozenset(f"{folder}/{path}" for path in superseded),
        )

    @classmethod
    def joined(cls, parts: Iterable["Contents"]) -> "Contents":
        """A later part's file replaces an earlier one's."""
        whole = cls()
        for part in parts:
            for path in part.superseded:
                whole.files.pop(path, None)
            whole.files.update(part.files)
            whole.members.update(part.members)
            whole.configs.update(part.configs)
        return whole


class Failures:
    """The ops that errors count against."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        failing = [finding for finding in findings if finding.fails]
        self._pairs = {(f.op, f.soc) for f in failing if f.op}
        self._paths = {finding.path for finding in failing if not finding.op}
        self._sources = {finding.path for finding in failing}

    def __bool__(self) -> bool:
        return bool(self._pairs or self._paths)

    def include_copy(self, file: Output) -> bool:
        """Whether this is a plain copy of a faulty input, which no op has claimed."""
        return file.op is None and file.source in self._sources

    def cover(self, op: str | None, soc: Soc | None) -> bool:
        return (op, None) in self._pairs or (op, soc) in self._pairs

    def names(self) -> list[str]:
        """A file stands in for the ops that could not even be named."""
        pairs = [(op, soc) for op, soc in self._pairs if not soc or (op, None) not in self._pairs]
        return sorted(f"{op} ({soc})" if soc else op for op, soc in pairs) + sorted(self._paths)


def assemble(
    contents: Contents,
    failures: Failures,
    selection: Selection,
    published: dict[str, Tag],
    live: Stamps,
) -> tuple[dict[str, Output], dict[str, Tag]]:
    """The files to publish. Outside a narrowed run's scope, the published ones stand."""

    def is_built(op: str | None, soc: Soc | None) -> bool:
        return not failures.cover(op, soc) and selection.holds(op, soc)

    files = {
        path: file
        for path, file in contents.files.items()
        if is_built(file.op, file.soc)
        and (path in contents.members or not failures.include_copy(file))
    }
    shared = {path: members[0].soc for path, members in contents.members.items()}
    if selection:
        for path, tag in published.items():
            if tag.shared:
                shared.setdefault(path, tag.soc)
            elif not selection.holds(tag.op, tag.soc) and (content := live.of(path)[1]):
                files[path] = Output(path, content, op=tag.op, soc=tag.soc)
    if selection or failures:
        from oppflow.publish.kernel_configs import mend_configs

        mend_configs(files, contents.files | published, contents.configs, is_built, live.root)
    tags = {path: Tag(file.op, file.soc) for path, file in files.items()}

    for path, soc in shared.items():
        members = contents.members.get(path, [])
        texts = {member.op: member.text for member in members}
        chosen = {op: text for op, text in texts.items() if is_built(op, soc)}
        if selection and path in published:
            earlier = _members_of(f"{live.root}/{path}")
            chosen |= {op: text for op, text in earlier.items() if not selection.holds(op, soc)}
        if not chosen:
            files.pop(path, None)
            tags.pop(path, None)
            continue
        if path not in files or chosen != texts:
            ordered = [chosen[op] for op in texts | chosen if op in chosen]
            files[path] = Output.of(path, join_members(ordered))
        tags[path] = Tag(None, soc, shared=True)
    return files, tags


def _members_of(path: str) -> dict[str, str]:
    """Split a published file into the texts that it was joined from."""
    try:
        document = JsonDocument(read_text(path), path, UNREADABLE)
    except InputError:
        return {}
    if not isinstance(document.value, dict) or not document.value:
        return {}
    text, children = document.text, document.children(document.find())
    indent = text[text.index("{") + 1 : children[0].start].rpartition("\n")[2]
    ends = [child.start for child in children[1:]] + [text.rindex("}")]
    return {
        str(child.key): indent + text[child.start : end].rstrip().removesuffix(",")
        for child, end in zip(children, ends, strict=True)
    }
