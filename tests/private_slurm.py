"""Debian's Slurm, as scripts/test unpacks it, with one node on loopback and no shared state."""

import getpass
import os
import secrets
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from cluster import Daemon, free_port
from harness import wait_for

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket={folder}/munge.socket
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=8000 Gres=gpu:2
PartitionName=main Nodes=node Default=YES State=UP
"""


class Slurm:
    """Use it in a `with` statement. `variables` let a process find its commands."""

    def __init__(self, root):
        # The path of a socket must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.daemons = []
        self._root = root
        self._libraries = root / "usr/lib/x86_64-linux-gnu"
        self.variables = {
            "SLURM_CONF": str(self.folder / "slurm.conf"),
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
        }

    def __enter__(self):
        try:
            self._configure()
            self._start()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *exception):
        try:
            self.clear()
        finally:
            self._stop()

    def _stop(self):
        for daemon in reversed(self.daemons):
            daemon.kill()
        shutil.rmtree(self.folder)

    def _configure(self):
        for name in ("bin", "programs", "state", "spool"):
            (self.folder / name).mkdir()
        settings = CONFIGURATION.format(
            folder=self.folder,
            user=getpass.getuser(),
            plugins=self._libraries / "slurm-wlm",
            controller_port=free_port(),
            node_port=free_port(),
        )
        (self.folder / "slurm.conf").write_text(settings)
        # Slurm only tells a job which GPUs are its own, so any device files can stand for them.
        (self.folder / "gpu0").symlink_to("/dev/null")
        (self.folder / "gpu1").symlink_to("/dev/zero")
        (self.folder / "gres.conf").write_text(f"Name=gpu File={self.folder}/gpu[0-1]\n")
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(secrets.token_bytes(128))

        libraries = shlex.quote(f"{self._libraries}:{self._libraries / 'slurm-wlm'}")
        for name in [
            "sbatch",
            "scancel",
            "scontrol",
            "sinfo",
            "squeue",
            "munged",
            "slurmctld",
            "slurmd",
            "slurmstepd",
        ]:
            # The daemons go by the name that they are called by, to which Debian adds "-wlm".
            program = self.folder / "programs" / name
            program.symlink_to(min(self._root.glob(f"usr/*bin/{name}*")))
            wrapper = self.folder / "bin" / name
            wrapper.write_text(
                f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {shlex.quote(str(program))} "$@"\n'
            )
            wrapper.chmod(0o755)

    def _start(self):
        # The daemons listen at the address of the host's name.
        as_localhost = {
            "LD_PRELOAD": str(self._libraries / "libnss_wrapper.so"),
            "NSS_WRAPPER_HOSTNAME": "localhost",
        }
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge = [f"--{option}={self.folder}/munge.{name}" for option, name in files.items()]
        for name, options, ready in [
            ("munged", ["--foreground", "--force", "--origin=127.0.0.1", *munge], "work thread"),
            ("slurmctld", ["-D"], "Running as primary controller"),
            ("slurmd", ["-D", "-N", "node", "-d", self.folder / "bin/slurmstepd"], "started"),
        ]:
            environment = os.environ | self.variables | as_localhost
            command = [self.folder / "bin" / name, *options]
            self.daemons.append(Daemon(command, self.folder / f"{name}.log", environment, ready))
            self.daemons[-1].start()
        wait_for(lambda: self("sinfo", "--noheader", "--format=%t") == "idle")

    def __call__(self, command, *arguments, environment=None, **options):
        """What one of Slurm's commands prints."""
        words = [self.folder / "bin" / command, *map(str, arguments)]
        environment = (environment or os.environ) | self.variables
        return subprocess.check_output(words, env=environment, text=True, **options).strip()

    def jobs(self):
        """The state of each job that has not ended, by id, such as 3_0 in an array."""
        lines = self("squeue", "--noheader", "--array", "--format=%i %T").splitlines()
        return dict(line.split() for line in lines)

    def ending(self, job):
        """Waits for the job to end, and returns its state and its STATUS:SIGNAL."""
        wait_for(lambda: job not in self.jobs())
        words = self("scontrol", "show", "job", job).split()
        facts = dict(word.split("=", 1) for word in words if "=" in word)
        return facts["JobState"], facts["ExitCode"]

    def clear(self):
        """Cancels every job."""
        if jobs := self.jobs():
            self("scancel", *jobs)
        wait_for(lambda: not self.jobs())
