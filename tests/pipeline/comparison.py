"""What two fresh builds differ in, worked out without the code that reports changes."""

import json
from collections import Counter

_OF_ONE_RUN = dict.fromkeys(("new", "commit", "candidates"))


def identities(findings):
    """A finding that sums up a folder may move between its files."""
    return Counter(
        (
            f["path"].rpartition("/")[0] if f.get("sums_up_folder") else f["path"],
            *(f.get(key) for key in ("rule", "op", "soc", "subject")),
        )
        for f in findings
    )


def finding_differences(now, before):
    """The new and the fixed. One that gained a part is new, and none is fixed if a part remains."""
    has, had = identities(now["findings"]), identities(before["findings"])
    new, fixed = has - had, had - has
    parts = {key: set(f.get("parts", ())) for f in before["findings"] for key in identities([f])}
    for finding in now["findings"]:
        (key,) = identities([finding])
        if key in parts and not parts[key].issuperset(finding.get("parts", ())):
            new[key] = 1
            fixed[key] += parts[key].isdisjoint(finding["parts"])
    return new, +fixed


def reported_findings(vendor):
    return identities(f for f in vendor["findings"] if f.get("new")), identities(vendor["fixed"])


def support_differences(now, before):
    """As (kind, op, SoC, dtype or struct)."""
    has, had = ({(op["name"], op["soc"]): op for op in v["ops"]} for v in (now, before))
    found = set()
    for one, other, verb in ((has, had, "added"), (had, has, "removed")):
        names = {name for name, _ in other}
        for cell, op in one.items():
            if cell not in other:
                found.add((f"{'soc' if cell[0] in names else 'op'}-{verb}", *cell, ""))
                continue
            dtypes = set(op["dtypes"]) - set(other[cell]["dtypes"])
            theirs = {(side, name): listed for side, name, listed, _ in other[cell]["tensors"]}
            for side, name, listed, _ in op["tensors"]:
                dtypes |= set(listed.split(",")) - set(theirs.get((side, name), listed).split(","))
            found |= {(f"dtypes-{verb}", *cell, dtype) for dtype in dtypes if dtype}
    layouts = {(x["op"], x["soc"], x["struct"]): x for x in before["layouts"]}
    for x in now["layouts"]:
        place = x["op"], x["soc"], x["struct"]
        if layouts.get(place, x)["fingerprint"] != x["fingerprint"]:
            found.add(("layout-changed", *place))
    return found


def reported_support(vendor):
    found = set()
    for change in vendor["changes"]:
        items = change["detail"].partition(" (")[0].split(", ")
        items = items[:1] if change["kind"] == "layout-changed" else items
        found |= {(change["kind"], change["op"], change["soc"], item) for item in items}
    return found


def state(vendor):
    """The findings and ops that the run itself saw."""
    findings = sorted(json.dumps(f | _OF_ONE_RUN, sort_keys=True) for f in vendor["findings"])
    return findings, [op for op in vendor["ops"] if not op["unchecked"]]
