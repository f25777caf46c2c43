"""A real cluster on loopback: PostgreSQL, coordinators over TLS, workers and users."""

import itertools
import os
import random
import re
import secrets
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psycopg
from harness import Erode, wait_for

NOBODY = 65534
_ports_given = set()


def free_port():
    """A port below those of outgoing connections, so that it is still free after a restart."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


class Daemon:
    """A process that can be started again, with its output in the file `log`."""

    def __init__(self, command, log, environment, ready="ready for work"):
        self.command = [str(word) for word in command]
        self.log = log
        self.environment = environment
        self.ready = ready
        self.process = None
        self._log_start = 0

    def start(self, wait=True):
        assert not self.running()
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if wait:
            self.await_ready()
        return self

    def await_ready(self):
        wait_for(lambda: self.ready in self.logged() or not self.running())
        assert self.ready in self.logged(), self.logged()

    def logged(self):
        """Since it was last started."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def running(self):
        return self.process is not None and self.process.poll() is None

    def stop(self, number=signal.SIGTERM):
        """Sends the signal, waits for the process to end, and returns its exit status."""
        if self.running():
            self.process.send_signal(number)
            self.process.send_signal(signal.SIGCONT)
        return self.process and self.process.wait(timeout=60)

    def kill(self):
        return self.stop(signal.SIGKILL)


class Postgres(Daemon):
    """A running server of the toolchain's, in `folder`. Its superuser is `erode`.

    `conninfo` has no password; that is `password`, and PGPASSWORD in `environment`.
    `bin` holds psql, pg_dump and the rest.
    """

    def __init__(self, programs, folder):
        cache = (programs.parent / "CMakeCache.txt").read_text()
        self.bin = Path(re.search(r"^POSTGRES_PROGRAM:\w+=(.*)$", cache, re.MULTILINE)[1]).parent
        self.data = folder / "data"
        self.data.mkdir(parents=True)
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.conninfo = f"host=127.0.0.1 port={self.port} user=erode dbname=postgres"
        environment = {key: value for key, value in os.environ.items() if key[:2] != "PG"}
        prefix = self._shed_root()

        (folder / "password").write_text(self.password)
        options = ["--username=erode", "--auth=scram-sha-256", f"--pwfile={folder / 'password'}"]
        options += ["--encoding=UTF8", "--locale=C", "--no-sync", "--no-instructions"]
        initdb = [*prefix, self.bin / "initdb", "-D", self.data, *options]
        subprocess.run(initdb, env=environment, stdout=subprocess.DEVNULL, check=True)

        options = ["--listen_addresses=127.0.0.1", f"--port={self.port}", "--jit=off"]
        options += ["--unix_socket_directories=", "--max_wal_size=4GB"]
        super().__init__(
            [*prefix, self.bin / "postgres", "-D", self.data, *options],
            folder / "postgres.log",
            environment | {"PGPASSWORD": self.password},
            ready="ready to accept connections",
        )
        self.start()

    def _shed_root(self):
        """The start of a command that PostgreSQL, which refuses root, will run under."""
        if os.geteuid() != 0:
            return []
        try:
            os.chown(self.data, NOBODY, NOBODY)
        except OSError:
            return ["unshare", f"--map-user={NOBODY}"]
        # It keeps the right to pass through root's folders.
        rights = [f"--{kind}-caps=+dac_override" for kind in ("inh", "ambient")]
        user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return ["setpriv", *user, "--securebits=+no_setuid_fixup", *rights]

    def stop(self, mode="fast"):
        """As `pg_ctl stop -m MODE`, which sends these signals."""
        return super().stop({"fast": signal.SIGINT, "immediate": signal.SIGQUIT}[mode])

    def kill(self):
        return self.stop("immediate")

    def connect(self, **overrides):
        """A psycopg connection that commits each statement."""
        settings = {"password": self.password, "autocommit": True} | overrides
        return psycopg.connect(self.conninfo, **settings)

    def query(self, statement, parameters=None):
        """The rows of one statement, if it has any."""
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None


class Coordinator(Daemon):
    """An erode-server, which keeps its `address` and `metrics_port` when it is started again."""

    def __init__(self, cluster, log, options):
        self.address = f"127.0.0.1:{free_port()}"
        self.metrics_port = free_port()
        command = [cluster.programs / "erode-server", "--database", cluster.postgres.conninfo]
        command += ["--listen", self.address, "--metrics", f"127.0.0.1:{self.metrics_port}"]
        command += ["--credentials", cluster.credentials / "coordinator", *options]
        super().__init__(command, log, cluster.postgres.environment)


class Cluster:
    """PostgreSQL and coordinators, with no workers yet. Use it in a `with` statement.

    `options` go to each erode-server. `admin` is the administrator's command line, who has the
    data root `/`.
    """

    def __init__(self, programs, folder, coordinators=1, options=(), postgres=Postgres):
        self.programs = programs
        self.folder = folder
        self.credentials = folder / "credentials"
        self.ca_file = self.credentials / "ca.pem"
        self.worker_token = self.credentials / "worker.token"
        self.coordinators = []
        self.workers = []
        self._numbers = itertools.count(1)
        self.postgres = postgres(programs, folder / "postgres")
        try:
            Erode(programs, folder)("admin", "init", self.credentials, "--host", "localhost")
            for number in range(coordinators):
                log = folder / f"coordinator-{number}.log"
                self.coordinators.append(Coordinator(self, log, options))
                self.coordinators[-1].start()
            self.address = ",".join(coordinator.address for coordinator in self.coordinators)
            self.admin = self.client(self.credentials / "admin.token")
            self.admin("admin", "user", "set", "admin", "--add-root", "/")
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        for daemon in [*self.workers, *self.coordinators, self.postgres]:
            daemon.kill()
        shutil.rmtree(self.postgres.data)

    def variables(self, token_file):
        """What a client or a worker needs in its environment."""
        return {
            "ERODE_SERVER": self.address,
            "ERODE_TOKEN_FILE": str(token_file),
            "ERODE_CA_FILE": str(self.ca_file),
        }

    def client(self, token_file):
        """A command line, in a folder of its own, with this `token_file`."""
        folder = self.folder / f"client-{next(self._numbers)}"
        folder.mkdir()
        erode = Erode(self.programs, folder)
        erode.environment |= self.variables(token_file)
        erode.token_file = token_file
        return erode

    def user(self, name=None, role="user", roots=("/",)):
        """The command line of a new token. Its user is its `name`, by default a new one."""
        number = next(self._numbers)
        name = name or f"user-{number}"
        token_file = self.folder / f"{number}.token"
        self.admin("admin", "token", "add", name, "--role", role, "--output", token_file)
        if roots:
            self.admin("admin", "user", "set", name, *(f"--add-root={root}" for root in roots))
        erode = self.client(token_file)
        erode.name = name
        return erode

    def worker(self, *options, token_file=None, variables=None, wait=True):
        """Starts an erode-worker, by default with one thread and the token of role worker."""
        threads = [] if "--threads" in options else ["--threads", 1]
        worker = Daemon(
            [self.programs / "erode-worker", *threads, *options],
            self.folder / f"worker-{next(self._numbers)}.log",
            os.environ | self.variables(token_file or self.worker_token) | (variables or {}),
        )
        self.workers.append(worker)
        return worker.start(wait)

    def stop_workers(self):
        while self.workers:
            self.workers.pop().stop()
