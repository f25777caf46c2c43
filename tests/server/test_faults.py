"""Sweeps of a real model on 2 coordinators and 4 workers, while all of them and PostgreSQL fail.

The short form has a short lease. ERODE_FAULTS=full gives the default lease, over 5,000 runs and
over 50 faults; add -s to see its figures. ERODE_FAULTS_SEED chooses the faults.
"""

import math
import os
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from cluster import Cluster, free_port
from faults import Saboteur
from harness import STORY, scrape, wait_for

FULL = os.environ.get("ERODE_FAULTS") == "full"
SEED = int(os.environ.get("ERODE_FAULTS_SEED", "1"))
LEASE = 10 if FULL else 2
ROUND = {
    "kill worker": 4 if FULL else 2,
    "freeze worker": 2 if FULL else 1,
    "kill coordinator": 3 if FULL else 1,
    "freeze coordinator": 1,
    "crash database": 1,
}
ROUNDS = 5 if FULL else 1

# Every change of a task's state, in the transaction that makes it.
HISTORY = """
CREATE TABLE moves (task_id bigint, state text, lease_id bigint, at double precision);
CREATE FUNCTION note_move() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO moves VALUES (NEW.id, NEW.state, NEW.lease_id, extract(epoch FROM clock_timestamp()));
  RETURN NULL;
END $$;
CREATE TRIGGER note_move AFTER UPDATE OF state ON tasks FOR EACH ROW EXECUTE FUNCTION note_move();
CREATE INDEX ON moves (task_id);
"""


@pytest.fixture(scope="module")
def lab(programs, tmp_path_factory):
    options = [] if FULL else ["--lease-seconds", LEASE]
    with Cluster(programs, tmp_path_factory.mktemp("lab"), 2, options) as cluster:
        cluster.postgres.query(HISTORY)
        # The workers share one core, so that a sweep's length follows from the cost of a run.
        core = max(os.sched_getaffinity(0))
        for _ in range(4):
            port = free_port()
            worker = cluster.worker("--metrics", f"127.0.0.1:{port}", wait=False)
            worker.metrics_port = port
            os.sched_setaffinity(worker.process.pid, [core])
            worker.command[:0] = ["taskset", "--cpu-list", str(core)]
        for worker in cluster.workers:
            worker.await_ready()
        yield cluster


def spec_of(model, seeds):
    grid = {"method": "synapse_pruning+gaussian_noise", "sigma": [0.01, 0.1], "fraction": 0.2}
    grid |= {"layers": ["all", "second_half"], "seeds": {"count": seeds}}
    return {"model": model, "grid": grid, "evaluate": [{"perplexity": {"text": STORY}}]}


def count(lab, sweep, condition="true"):
    query = f"SELECT count(*) FROM tasks WHERE sweep_id = %s AND kind = 'run' AND {condition}"
    return lab.postgres.query(query, [sweep])[0][0]


def finish(lab, sweep):
    """The sweep's values, once it has succeeded."""
    query = "SELECT state FROM sweep_states WHERE sweep_id = %s AND ended_at IS NOT NULL"
    ended = wait_for(lambda: time.sleep(0.2) or lab.postgres.query(query, [sweep]), 60 * LEASE)
    assert ended == [("succeeded",)]
    return lab.admin.export(sweep).values()


def start(lab, spec):
    sweep = int(lab.admin.submit(spec, "--no-reuse"))
    wait_for(lambda: count(lab, sweep, "state = 'done'"))
    return sweep


def processor_seconds(lab):
    stats = [Path(f"/proc/{worker.process.pid}/stat").read_text().split() for worker in lab.workers]
    return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")


@pytest.fixture(scope="module")
def seeds_a_second(lab, gpt2):
    """How many the workers get through when they have their core to themselves."""
    finish(lab, start(lab, spec_of(gpt2, 3)))
    before = processor_seconds(lab)
    finish(lab, start(lab, spec_of(gpt2, 10)))
    return 10 / (processor_seconds(lab) - before)


def assert_recorded_once(lab, sweep, runs):
    """By the database's own rows, and by the history of their changes."""
    assert count(lab, sweep) == count(lab, sweep, "state = 'done' AND failures = 0") == runs
    [(points, finishes, most)] = lab.postgres.query(
        """SELECT count(DISTINCT axes), sum(finishes), max(finishes) FROM tasks t, LATERAL (
             SELECT count(*) AS finishes FROM moves WHERE task_id = t.id AND state = 'done') m
           WHERE sweep_id = %s AND kind = 'run'""",
        [sweep],
    )
    assert (points, finishes, most) == (runs, runs, 1)
    # Each run has two results: its damage and its perplexity.
    linked = "FROM task_results JOIN tasks t ON t.id = task_id WHERE sweep_id = %s"
    query = f"SELECT count(*), count(DISTINCT result_id) {linked}"
    assert lab.postgres.query(query, [sweep]) == [(2 * runs, 2 * runs)]
    orphans = "SELECT count(*) FROM results WHERE id NOT IN (SELECT result_id FROM task_results)"
    assert lab.postgres.query(orphans) == [(0,)]
    assert lab.admin.status(sweep)["runs"]["done"] == runs


def computed(lab):
    """How many runs the workers have finished, by their own count."""
    name = 'erode_worker_runs_total{outcome="done"}'
    return sum(scrape(worker.metrics_port)[name] for worker in lab.workers)


def test_a_database_outage_costs_no_finished_work(lab, gpt2, seeds_a_second):
    seeds = max(math.ceil(2 * seeds_a_second), 25)
    before = computed(lab)
    sweep = start(lab, spec_of(gpt2, seeds))
    wait_for(lambda: count(lab, sweep, "state = 'leased'") > 8)
    lab.postgres.stop("immediate")
    at_the_crash = computed(lab)
    time.sleep(1.2 * LEASE)
    unsent = computed(lab) - at_the_crash
    lab.postgres.start()
    finish(lab, sweep)

    print(f"\n{unsent:.0f} runs were finished in an outage of {1.2 * LEASE} s")
    assert unsent > 0
    assert computed(lab) - before == 4 * seeds + 1
    assert_recorded_once(lab, sweep, 4 * seeds + 1)


@pytest.mark.skipif(not FULL, reason="it waits for calls to time out")
def test_workers_shun_a_frozen_coordinator(lab, gpt2, monkeypatch):
    frozen, live = lab.coordinators
    monkeypatch.setitem(lab.admin.environment, "ERODE_SERVER", live.address)
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        # Each worker has then waited for it once, and its pings have not yet failed.
        time.sleep(8)
        began = time.monotonic()
        finish(lab, start(lab, spec_of(gpt2, 2)))
        assert time.monotonic() - began < 5
    finally:
        frozen.process.send_signal(signal.SIGCONT)


def restart_delays(lab, saboteur):
    """For each killed worker: the seconds until the last of its runs was under way again, and how
    many of those the database was down for."""
    for killed_at, lease in saboteur.orphaned:
        [(last,)] = lab.postgres.query(
            """SELECT max((SELECT min(at) FROM moves WHERE task_id = held.task_id
                           AND at > held.at AND state IN ('leased', 'done')))
               FROM moves held WHERE lease_id = %s""",
            [lease],
        )
        down = sum(
            max(min(end, last) - max(begin, killed_at), 0) for begin, end in saboteur.outages
        )
        yield last - killed_at, down


def test_no_run_is_lost_doubled_or_changed_by_faults(lab, gpt2, seeds_a_second):
    seeds = max(math.ceil(ROUNDS * (2.5 if FULL else 3) * LEASE * seeds_a_second), 1250 * FULL)
    runs = 4 * seeds + 1
    undisturbed = finish(lab, start(lab, spec_of(gpt2, seeds)))

    began = time.monotonic()
    sweep = start(lab, spec_of(gpt2, seeds))
    saboteur = Saboteur(lab, sweep, LEASE, SEED)
    for _ in range(ROUNDS):
        saboteur.inflict(list(Counter(ROUND).elements()))
    left = count(lab, sweep, "state <> 'done'")
    saboteur.mend()
    values = finish(lab, sweep)

    delays = list(restart_delays(lab, saboteur))
    print(f"\n{runs} runs in {time.monotonic() - began:.0f} s, under {dict(saboteur.landed)}")
    print(f"{left} were left at the last fault; {count(lab, sweep, 'expiries > 0')} lost a lease")
    print("Seconds until a dead worker's last run restarted (of which the database was down):")
    print(", ".join(f"{delay:.1f} ({down:.1f})" for delay, down in sorted(delays)))
    assert saboteur.landed == {fault: ROUNDS * times for fault, times in ROUND.items()}
    assert not FULL or (runs >= 5000 and saboteur.landed.total() >= 50)
    assert_recorded_once(lab, sweep, runs)
    assert values == undisturbed
    daemons = [*lab.workers, *lab.coordinators]
    assert [(each.log.name, each.process.poll()) for each in daemons if not each.running()] == []
    assert max(delay for delay, _ in delays) < 30
