"""Kills, freezes and crashes the parts of a cluster while a sweep runs."""

import random
import signal
import time
from collections import Counter

from harness import wait_for


class Saboteur:
    """Faults overlap: each is mended a while later, as the next ones go on.

    A fault waits until it can land: on a sweep with unfinished runs, and on a worker only while
    that holds some. One coordinator is always left. The seed fixes the faults' order and lengths.
    """

    def __init__(self, cluster, sweep, lease_seconds, seed):
        self.cluster = cluster
        self.sweep = sweep
        self.lease = lease_seconds
        self.random = random.Random(seed)
        self.landed = Counter()
        # (time, lease) for each worker that was killed.
        self.orphaned = []
        # (start, end) for each crash of the database.
        self.outages = []
        # By victim: when to mend it, and a function that tries to.
        self._repairs = {}

    def inflict(self, faults):
        """Each of `faults` is the name of a method, with spaces."""
        self.random.shuffle(faults)
        for fault in faults:
            due = time.time() + self.lease * self.random.uniform(0.05, 0.15)
            self._await(lambda due=due: time.time() > due and self._database_is_up())
            getattr(self, fault.replace(" ", "_"))()
            self.landed[fault] += 1

    def mend(self):
        self._await(lambda: not self._repairs)

    def kill_worker(self):
        worker, lease = self._freeze_busy_worker()
        worker.kill()
        self.orphaned.append((time.time(), lease))
        self._later(worker, 0, 0.1, lambda: worker.start(wait=False))

    def freeze_worker(self):
        worker, lease = self._freeze_busy_worker()

        def thaw():
            if self.cluster.postgres.query("SELECT 1 FROM leases WHERE id = %s", [lease]):
                return False
            return self._thaw(worker)

        self._later(worker, 1, 1.2, thaw)

    def kill_coordinator(self):
        coordinator = self._pick_coordinator()
        coordinator.kill()
        self._later(coordinator, 0, 0.2, coordinator.start)

    def freeze_coordinator(self):
        coordinator = self._pick_coordinator()
        coordinator.process.send_signal(signal.SIGSTOP)
        self._later(coordinator, 1.1, 1.3, lambda: self._thaw(coordinator))

    def crash_database(self):
        self._assert_running()
        postgres = self.cluster.postgres
        began = time.time()
        postgres.stop("immediate")

        def restart():
            postgres.start()
            self.outages.append((began, time.time()))
            return True

        self._later(postgres, 0.05, 0.7, restart)

    def _database_is_up(self):
        return self.cluster.postgres not in self._repairs

    def _assert_running(self):
        query = "SELECT 1 FROM tasks WHERE sweep_id = %s AND state IN ('ready', 'leased') LIMIT 1"
        assert self.cluster.postgres.query(query, [self.sweep]), "the sweep ended too soon"

    def _later(self, victim, least, most, repair):
        """`least` and `most` are in leases."""
        self._repairs[victim] = time.time() + self.lease * self.random.uniform(least, most), repair

    def _await(self, condition):
        def mend_and_check():
            for victim, (due, repair) in list(self._repairs.items()):
                possible = self._database_is_up() or victim is self.cluster.postgres
                if time.time() > due and possible and repair():
                    del self._repairs[victim]
            return condition()

        return wait_for(mend_and_check, 120)

    def _thaw(self, daemon):
        daemon.process.send_signal(signal.SIGCONT)
        return True

    def _pick_coordinator(self):
        self._await(lambda: not self._repairs.keys() & self.cluster.coordinators)
        self._assert_running()
        coordinator = self.random.choice(self.cluster.coordinators)
        assert coordinator.running(), coordinator.logged()
        return coordinator

    def _lease_of(self, worker):
        query = """SELECT l.id FROM leases l JOIN workers w ON w.id = l.worker_id
                   WHERE split_part(w.name, ':', 2) = %s AND l.sweep_id = %s
                     AND EXISTS (SELECT FROM tasks WHERE lease_id = l.id) ORDER BY l.id DESC"""
        rows = self.cluster.postgres.query(query, [str(worker.process.pid), self.sweep])
        return rows[0][0] if rows else None

    def _freeze_busy_worker(self):
        """Returns the worker, and the lease that it was seen to hold once it could not move."""
        workers = self.random.sample(self.cluster.workers, len(self.cluster.workers))

        def freeze():
            self._assert_running()
            for worker in workers:
                if worker in self._repairs or not self._lease_of(worker):
                    continue
                assert worker.running(), worker.logged()
                worker.process.send_signal(signal.SIGSTOP)
                if lease := self._lease_of(worker):
                    return worker, lease
                self._thaw(worker)
            return None

        return self._await(freeze)
