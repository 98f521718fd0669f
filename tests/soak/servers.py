"""The processes that a run starts, all on 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

WORKERS = 4


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, seconds, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(pause)
    return result


class Server:
    def __init__(self, command, port, log, env=None):
        self.command, self.port, self.log, self.env = command, port, log, env

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.env, start_new_session=True
            )
        try:
            wait_for(self._listens, f"{self.command} to listen", 60)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # Its own group: it and its workers.
            self.process.wait()

    def pause(self):
        """Leave it accepting connections, and answering none."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill_worker(self, pid):
        if pid == self.process.pid or os.getpgid(pid) != self.process.pid:
            raise ValueError(f"Process {pid} is not a worker of this server.")
        os.kill(pid, signal.SIGKILL)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()


def redis_server(log):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    return Server([*command, "--dir", str(log.parent)], port, log)


def web_server(command, log, workers=WORKERS, env=None):
    """The command is gunicorn or uvicorn, with any options."""
    port, (name, *options) = free_port(), command.split()
    arguments = {
        "gunicorn": f"project.wsgi --bind 127.0.0.1:{port} --no-control-socket",
        # On a busy machine, uvicorn's five-second health check would kill workers of its own.
        "uvicorn": f"project.asgi:application --host 127.0.0.1 --port {port} --no-access-log "
        "--lifespan off --timeout-worker-healthcheck 30",
    }[name]
    command = [sys.executable, "-m", name, *arguments.split(), *options, "--workers", str(workers)]
    return Server(command, port, log, env)
