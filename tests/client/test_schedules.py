"""`erode schedule`. When schedules fire is tested with the coordinator."""

import re
import statistics
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from harness import STORY, Results

# It next fires on 29 February.
RARELY = ["--cron", "0 0 29 2 *"]


def schedules(erode):
    listed = erode.json("schedule", "list")["schedules"]
    return [schedule for schedule in listed if schedule["owner"] == erode.name]


def fire(erode, name="nightly"):
    sweep = int(erode("schedule", "run-now", name).stdout)
    erode("watch", sweep)
    return erode.export(sweep)


def point(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


@pytest.fixture
def linked(user, spec, gpt2):
    """A spec file whose model and text are links, named relative to it."""
    point(user.folder / "latest", gpt2)
    point(user.folder / "today.txt", STORY)
    evaluate = [{"perplexity": {"text": "../today.txt"}}]
    return user.write(spec | {"model": "../latest", "evaluate": evaluate})


def test_add_list_pause_resume_and_remove(cluster, user, spec):
    add = ["schedule", "add", "nightly", user.write(spec), "--cron", "30 4 * * *"]
    added = user(*add, "--timezone", "Asia/Tokyo", "--priority", -1, "--fresh-seeds").stdout
    [schedule] = schedules(user)
    due = datetime.fromisoformat(schedule["next_time"]).astimezone(ZoneInfo("Asia/Tokyo"))

    assert timedelta(minutes=-1) < due - datetime.now(due.tzinfo) <= timedelta(days=1)
    assert added == f"Schedule nightly next fires at {due:%Y-%m-%d} 04:30 Asia/Tokyo.\n"
    assert (schedule["fresh_seeds"], schedule["options"]["priority"]) == (True, -1)
    assert "nightly" in user(*add, status=1).stderr

    assert "is paused" in user("schedule", "pause", "nightly").stdout
    row = rf"^nightly +{user.name} +30 4 \* \* \* +fresh +paused"
    assert re.search(row, user("schedule", "list").stdout, re.M)
    assert user("schedule", "resume", "nightly").stdout == added
    cluster.user()("schedule", "remove", "nightly", "--owner", user.name, status=1)
    cluster.admin("schedule", "remove", "nightly", "--owner", user.name)
    assert schedules(user) == []
    user("schedule", "run-now", "nightly", status=2)


def test_each_firing_follows_links_anew_and_its_drift_is_exported(cluster, user, linked, llama):
    cluster.worker()
    user("schedule", "add", "nightly", linked.relative_to(user.folder), *RARELY)
    first = fire(user)
    assert first.table("drift") == []

    (user.folder / "short.txt").write_text(STORY.read_text()[:200])
    point(user.folder / "today.txt", "short.txt")
    point(user.folder / "latest", llama)
    second = fire(user)
    user("run", linked, "--no-reuse", "--output", "now")
    assert second.values() == Results(user.folder / "now").values() != first.values()

    def mean(results, row):
        rows = results.table("metrics", metric="perplexity", sigma=row["sigma"])
        return statistics.mean(float(each["value"]) for each in rows)

    rows = second.table("drift", metric="perplexity")
    assert sorted(row["sigma"] for row in rows) == ["", "0.01", "0.1"]
    for row in rows:
        before, now = mean(first, row), mean(second, row)
        found = [float(row[name]) for name in ("previous_value", "value", "change")]
        assert found == pytest.approx([before, now, now - before])
        assert int(row["previous_sweep"]) == first.sweep["id"]

    changes = [100 * (mean(second, row) / mean(first, row) - 1) for row in rows]
    shown = user("show", second.sweep["id"]).stdout.split("Largest drifts from sweep")[1]
    assert [float(percent) for percent in re.findall(r"(\S+)%", shown)] == pytest.approx(
        sorted(changes, key=abs, reverse=True), rel=0.01
    )


def test_upload_freezes_the_inputs(cluster, user, linked):
    cluster.worker()
    user("schedule", "add", "nightly", linked, *RARELY, "--upload")
    (user.folder / "today.txt").unlink()
    first, second = fire(user), fire(user)
    assert first.values() == second.values()
    assert f"No drift from sweep {first.sweep['id']}" in user("show", second.sweep["id"]).stdout
    assert user.json("show", first.sweep["id"])["spec"]["model"][0]["source"].endswith("/latest")


def test_bad_schedules_are_refused_and_unseen_paths_noted(user, spec):
    def add(*options, status=2):
        return user("schedule", "add", "x", user.write(spec), *options, status=status).stderr

    assert "sweep.yaml" not in (refusal := add("--cron", "61 * * * *")) and "61" in refusal
    assert "Mars/Olympus" in add(*RARELY, "--timezone", "Mars/Olympus")
    text = "--set=evaluate.0.perplexity.text="
    assert "does not exist" in add(*RARELY, text + "missing.txt")
    assert schedules(user) == []
    assert "/elsewhere.txt is not on this" in add(*RARELY, text + "/elsewhere.txt", status=0)


def test_local_mode_needs_up(erode, service, spec):
    add = ["schedule", "add", "local-night", erode.write(spec), *RARELY]
    assert "start `erode up` first" in erode(*add, status=2).stderr
    service(*add)
    assert fire(service, "local-night").sweep["runs"]["done"] == 5
    service("schedule", "remove", "local-night")
