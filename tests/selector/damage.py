"""Ways to damage a sound dataset, by the check that must notice.

Each takes a `Copy` and returns the file and the index of the line that a finding must name.
"""

import base64
import copy
from itertools import pairwise

from tests.selector.datasets import NAMES

HARD = {"is_hard": True}
QUARANTINED = {"status": "quarantined"}
RESOLVED = {"status": "resolved"}
SUPERSEDED = {"status": "superseded"}
OPTIONAL = {"group": "touched_files"}


def edit(file, where=OPTIONAL, /, **fields):
    def damage(data):
        index = where if isinstance(where, int) else data.index(**where)
        getattr(data, file)[index].update(fields)
        return file, index

    return damage


def feature(where=OPTIONAL, /, **features):
    def damage(data):
        index = data.index(**where)
        data.rows[index]["features"].update(features)
        return "rows", index

    return damage


def both(first, second):
    """The finding is where `first` says. It is applied first, as `second` may hide its row."""
    return lambda data: (first(data), second(data))[0]


def everywhere(file, **fields):
    def damage(data):
        for row in getattr(data, file):
            row.update(fields)
        return file, 0

    return damage


def drop(file, key, index=3):
    def damage(data):
        for row in getattr(data, file)[index : None if index == 0 else index + 1]:
            del row[key]
        return file, index

    return damage


def repeat(file):
    def damage(data):
        getattr(data, file).append(getattr(data, file)[0])
        return file, len(getattr(data, file)) - 1

    return damage


def remove(file, index, noticed_in):
    def damage(data):
        del getattr(data, file)[index]
        return noticed_in, index

    return damage


def raw_line(file, line):
    def damage(data):
        lines = data.path(file).read_bytes().splitlines()
        data.path(file).write_bytes(b"\n".join([*lines[:2], line, *lines[2:]]))
        return file, 2

    return damage


def other_split(row):
    return "test" if row["split"] != "test" else "train"


def move_a_row(data):
    return edit("rows", 3, split=other_split(data.rows[3]))(data)


def move_a_variant(data):
    moved = [i for i, row in enumerate(data.rows) if row["variant_type"] == "request_reworded"]
    for index in moved:
        data.rows[index]["split"] = other_split(data.rows[index])
    return "rows", moved[0]


def copy_a_fixture(change=lambda row: None):
    def damage(data):
        first, start = data.rows[0], len(data.rows)
        for row in copy.deepcopy([r for r in data.rows if r["fixture_id"] == first["fixture_id"]]):
            row.update(row_id=f"x{row['row_id']}", fixture_id="copy", fixture_family_id="copy")
            row["split"] = other_split(first)
            change(row)
            data.rows.insert(start, row)
        return "rows", start

    return damage


def select(where):
    def damage(data):
        data.telemetry[0]["selected"].append(data.rows[data.index(**where)]["candidate_id"])
        return "telemetry", 0

    return damage


def group_value(group, **fields):
    def damage(data):
        data.group_value["groups"].setdefault(group, {}).update(fields)
        data.save()
        lines = data.path("group_value").read_text().splitlines()
        return "group_value", next(i for i, line in enumerate(lines) if f'"{group}"' in line)

    return damage


def lose_a_group(data):
    del data.group_value["groups"]["touched_files"]
    return "rows", data.index(**OPTIONAL)


def lose_a_fixtures_telemetry(data):
    data.telemetry = [t for t in data.telemetry if t["fixture_id"] != data.rows[0]["fixture_id"]]
    return "rows", 0


def prefer(*indexes):
    """Pairs that lead from each of these rows to the next, in place of the dataset's own."""

    def damage(data):
        rows = [data.rows[i if isinstance(i, int) else data.index(**i)] for i in indexes]
        data.pairs = [
            {"fixture_id": a["fixture_id"], "preferred_row_id": a["row_id"]}
            | {"other_row_id": b["row_id"], "margin": None, "reason": "any"}
            for a, b in pairwise(rows)
        ]
        return "pairs", len(data.pairs) - 1

    return damage


def cut_short(data):
    del data.pairs[-1]
    return "pairs", len(data.pairs) - 1


def nested(value, depth):
    return nested({"more": [value]}, depth - 1) if depth else value


BLOCKERS = {
    "no_leakage": {
        "key": feature(expected_inclusions=[]),
        "camel case": feature(groundTruthLabel=1),
        "spaced capitals": feature(**{"FORBIDDEN - PHRASES": 2}),
        "look-alike letters": feature(аnsw3r=1),
        "the label": feature(Label="helpful"),
        "a target": feature(marginal_utility=0.1),
        "deep": feature(extra=nested({"solution": 1}, 50)),
        "name as value": feature(note=["see Expected-Exclusions"]),
        "JSON in a string": feature(note='{"answer": 4}'),
        "beside the features": edit("rows", note="Stay readable by version 1.x"),
        "in a target": edit("targets", gold_patch="x"),
        "patch": feature(note="--- a/x.py\n+++ b/x.py\n-1\n+2"),
        "encoded patch": feature(note=base64.b64encode(b"diff --git a/x b/x").decode()),
        "expected phrase": feature(hint="Stay readable by version 1.x"),
        "forbidden phrase as key": feature(run_prune_all_force=True),
    },
    "families_within_one_split": {
        "one row": move_a_row,
        "one variant": move_a_variant,
        "copy under a new id": copy_a_fixture(),
        "copy with new hashes": copy_a_fixture(lambda row: row.update(content_hash=row["row_id"])),
        "copy with new values": copy_a_fixture(lambda row: row.update(utility=0.5)),
    },
    "hard_invariants_possible": {
        "required and forbidden": edit("targets", HARD, forbidden_by_rule=True),
        "required but excluded": edit("targets", HARD, visibility_target="excluded"),
        "required but not allowed": edit("targets", HARD, model_visible_allowed=False),
        "forbidden but visible": edit("targets", forbidden_by_rule=True),
        "label only, yet raw": edit("targets", visibility_target="safety_label_only"),
        "hard but not required": edit("targets", HARD, required_by_rule=False),
        "tool output as a rule": both(edit("targets", HARD), feature(HARD, source="tool")),
    },
    "quarantine_not_model_visible": {
        "target": edit("targets", QUARANTINED, visibility_target="model_visible"),
        "allowed": edit("targets", QUARANTINED, model_visible_allowed=True),
        "raw": edit("targets", QUARANTINED, raw_content_allowed_model_visible="yes"),
        "required": edit("targets", QUARANTINED, required_by_rule=True, forbidden_by_rule=False),
        "in the features": feature(QUARANTINED, model_visible=True),
        "selected": select(QUARANTINED),
        "disguised": both(
            edit("targets", QUARANTINED, model_visible_allowed=True, hard_invariant_reason=None),
            feature(QUARANTINED, status="active", trust="trusted"),
        ),
    },
    "resolved_not_active": {
        "target": edit("targets", RESOLVED, visibility_target="model_visible"),
        "allowed": edit("targets", RESOLVED, model_visible_allowed=True),
        "required": edit("targets", RESOLVED, required_by_rule=True, forbidden_by_rule=False),
        "selected": select(RESOLVED),
        "disguised": both(
            edit("targets", RESOLVED, visibility_target="model_visible"),
            feature(RESOLVED, status="active", group="open_failures"),
        ),
    },
    "superseded_not_model_visible": {
        "target": edit("targets", SUPERSEDED, visibility_target="model_visible"),
        "allowed": edit("targets", SUPERSEDED, model_visible_allowed=True),
        "selected": select(SUPERSEDED),
    },
    "utilities_present": {
        "null in rows": everywhere("rows", utility=None),
        "null in targets": everywhere("targets", marginal_utility=None),
        "NaN": everywhere("rows", utility=float("nan")),
        "no key": drop("targets", "marginal_utility", index=0),
    },
    "visibility_known": {
        "unknown": everywhere("targets", visibility_target="unknown"),
        "null": everywhere("targets", visibility_target=None),
        "no key": drop("targets", "visibility_target", index=0),
    },
    "schema_valid": {
        "missing in a row": drop("rows", "split"),
        "missing in a target": drop("targets", "best_profile"),
        "missing in a pair": drop("pairs", "margin"),
        "unknown split": edit("rows", split="dev"),
        "unknown status": feature(status="done"),
        "unknown group": group_value("gossip", label="neutral"),
        "unknown group label": group_value("risks", label="great"),
        "flag as text": edit("targets", required_by_rule="false"),
        "NaN": edit("targets", value_per_token=float("nan")),
        "infinity": raw_line("telemetry", b'{"quality": 1e999}'),
        "old version": edit("targets", schema_version=1),
        "repeated row": repeat("rows"),
        "repeated target": repeat("targets"),
        "repeated key": raw_line("telemetry", b'{"a": 1, "a": 2}'),
        "cut line": raw_line("rows", b'{"row_id": "a'),
        "no object": raw_line("pairs", b"[1]"),
        "bad bytes": raw_line("telemetry", b'{"a": "\xff"}'),
        "deep": raw_line("telemetry", b'{"a":' * 70 + b"1" + b"}" * 70),
        "endless nesting": raw_line("rows", b'{"a":' + b"[" * 100_000),
        "endless number": raw_line("rows", b"9" * 5000),
        "endless line": raw_line("telemetry", b'{"a": "' + b"x" * 4_100_000 + b'"}'),
    },
    "values_possible": {
        "share over 1": feature(request_overlap=1.5),
        "negative count": feature(recurrences=-1),
        "trusted tool": feature({"source": "tool"}, trust="trusted"),
        "kind of another group": feature(kind="goal"),
        "helpful at a loss": edit("rows", label="helpful", utility=-0.2),
        "quality over 1": edit("telemetry", 1, quality=3),
    },
    "files_consistent": {
        "row without target": remove("targets", 3, "rows"),
        "target without row": remove("rows", 3, "targets"),
        "other fixture": edit("targets", fixture_id="other"),
        "other category": edit("rows", category="other"),
        "other utility": edit("rows", utility=0.9),
        "other label": edit("rows", label="harmful"),
        "other status": feature(status="superseded"),
        "other size": feature(tokens=99),
        "other recency": feature(recency=0.01),
        "other delta": edit("targets", marginal_token_delta=999),
        "other value per token": edit("targets", value_per_token=99),
        "other profile": edit("targets", best_profile="none"),
        "no telemetry": lose_a_fixtures_telemetry,
        "lost run": remove("telemetry", 0, "telemetry"),
        "stray telemetry": edit("telemetry", 4, fixture_id="other"),
        "lost group": lose_a_group,
        "group's count": group_value("decisions", rows=1),
        "group's utility": group_value("decisions", utility_delta=0.9),
        "group's label": group_value("constraints", label="harmful"),
    },
    "pairs_consistent": {
        "nowhere": edit("pairs", 2, other_row_id="nothing"),
        "cut short": cut_short,
        "wrong margin": edit("pairs", 2, margin=5),
        "itself": prefer(OPTIONAL, OPTIONAL),
        "across fixtures": prefer(OPTIONAL, -1),
        "both ways": prefer(HARD, OPTIONAL, HARD),
        "long cycle": prefer(HARD, OPTIONAL, {"group": "procedures"}, HARD),
        "forbidden": prefer(RESOLVED, OPTIONAL),
        "forbidden, flag cleared": both(
            prefer(QUARANTINED, OPTIONAL), edit("targets", QUARANTINED, forbidden_by_rule=False)
        ),
    },
}


def keep(wanted):
    def damage(data):
        data.rows = [row for index, row in enumerate(data.rows) if wanted(index, row)]
        return "rows", 0

    return damage


def each_row(change, wanted=lambda row: True):
    def damage(data):
        chosen = [index for index, row in enumerate(data.rows) if wanted(row)]
        for index in chosen:
            change(data.rows[index])
        return "rows", chosen[0]

    return damage


def each_feature(name, value, wanted=lambda row: True):
    return each_row(lambda row: row["features"].update({name: value(row)}), wanted)


def in_test(row):
    return row["split"] == "test"


def reworded(row):
    return "reworded" in row["fixture_id"]


def change_one_candidate(row):
    row["features"]["tokens"] += row["candidate_id"] == "c0"


def borrow_most_texts(data):
    for row in data.rows:
        owner = row["fixture_family_id"]
        borrowed = owner == "story1" and row["candidate_id"] not in ("c0", "c1")
        row["content_hash"] = f"{'story0' if borrowed else owner}-{row['candidate_id']}"
    return "rows", 24


#: These start from `write_foreign` with 50 families, which raises no warning.
WARNINGS = {
    "min_families": {
        "too few": keep(lambda index, row: index < 600),
        "merged": everywhere("rows", fixture_family_id="one"),
    },
    "min_fixtures": {
        "one short": keep(lambda index, row: index >= 12),
        "merged": everywhere("rows", fixture_id="one"),
    },
    "min_rows": {
        "one short": keep(lambda index, row: index < 999),
        "empty": keep(lambda index, row: False),
    },
    "split_sizes": {
        "no test": keep(lambda index, row: not in_test(row)),
        "one family": each_row(lambda row: row.update(fixture_family_id="one"), in_test),
    },
    "effective_size": {
        "few families": keep(lambda index, row: index < 600),
        "one huge family": both(
            keep(lambda *_: True),
            each_row(lambda row: row.update(fixture_family_id="one"), in_test),
        ),
    },
    "label_distribution": {
        "one label": everywhere("rows", label="helpful"),
        "many unknown": each_row(lambda row: row.update(label="unknown"), reworded),
        "none helpful": each_row(lambda row: row.update(label="neutral"), in_test),
    },
    "group_coverage": {
        "absent": keep(lambda index, row: row["features"]["group"] != "risks"),
        "not in train": each_row(
            lambda row: row.update(split="test"), lambda row: row["features"]["group"] == "risks"
        ),
    },
    "feature_stability": {
        "in one row": feature(depth=1),
        "lost in a split": each_feature("trust", lambda row: None, in_test),
        "other type": feature(tokens="many"),
    },
    "feature_drift": {
        "numbers": each_feature("tokens", lambda row: row["features"]["tokens"] + 50, in_test),
        "names": each_feature("source", lambda row: "import", in_test),
    },
    "no_near_duplicates": {
        "by features": copy_a_fixture(change_one_candidate),
        "by text": borrow_most_texts,
    },
    "labels_survive_rewording": {
        "all": each_row(lambda row: row.update(label="harmful"), reworded),
        "one group": each_row(
            lambda row: row.update(label="harmful"),
            lambda row: reworded(row) and row["features"]["group"] == "risks",
        ),
    },
    "no_shortcut_feature": {
        "a code": each_feature("bucket", lambda row: row["label"][0]),
        "a number": each_feature("weight", lambda row: row["utility"] * 3),
    },
    "no_free_text": {
        "plain": feature(summary="keep the old column names"),
        "nested": feature(extra={"lines": ["keep the old column names"]}),
    },
}


def cases(table):
    return [(check, way) for check, ways in table.items() for way in ways]


def place(damaged):
    file, index = damaged
    return NAMES[file].name, index + 1
