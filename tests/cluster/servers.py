"""Real servers, on 127.0.0.1 alone. Run as a script, this is one node of a Ray cluster."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil

LOOPBACK = "127.0.0.1"
PATIENCE = 300


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class Server:
    def __init__(self, *arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        self.process = psutil.Popen(command, env=os.environ | environment, stdin=subprocess.PIPE)

    def family(self):
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def listening(self):
        """Hosts and ports."""
        found = set()
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                sockets = process.net_connections("tcp")
                found |= {own.laddr for own in sockets if own.status == psutil.CONN_LISTEN}
        return {(host.removeprefix("::ffff:"), port) for host, port in found}

    def wait_for(self, condition):
        wait_until(lambda: self.process.poll() is not None or condition())
        assert self.process.poll() is None

    def kill(self):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.communicate()


# Milvus Lite has no passwords, so this turns callers away as a full server does.
_WITH_PASSWORD = """
import base64, functools, grpc

class Guard(grpc.ServerInterceptor):
    def intercept_service(self, proceed, call):
        if dict(call.invocation_metadata).get("authorization") == base64.b64encode({token!r}).decode():
            return proceed(call)
        return grpc.unary_unary_rpc_method_handler(
            lambda request, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "auth check failure")
        )

grpc.server = functools.partial(grpc.server, interceptors=[Guard()])
"""


def milvus(folder, token=None):
    port = free_port()
    program = _WITH_PASSWORD.format(token=token.encode()) if token else ""
    program += "from milvus_lite.cmdline import main; main()"
    server = Server("-c", program, "server", "--data-dir", folder, "--host", LOOPBACK, "--port", port)
    server.wait_for(lambda: (LOOPBACK, port) in server.listening())
    server.uri = f"http://{LOOPBACK}:{port}"
    return server


def ray_node(role, port, sockets, home):
    """With a home of its own, so it has no model until it is sent one."""
    home.mkdir(exist_ok=True)
    server = Server(
        __file__,
        *(role, port, sockets, home / "ready"),
        FASHION_BROWSER_HOME=str(home),
        FASHION_BROWSER_CACHE=str(home / "cache"),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Otherwise 127.0.0.1 is swapped for the machine's address.
        RAY_gcs_server_port_wait_time_s=str(PATIENCE),
        RAY_memory_monitor_refresh_ms="0",
        RAY_worker_niceness="0",  # Or they starve beside other tests.
        RAY_raylet_start_wait_time_s=str(PATIENCE),
        RAY_agent_register_timeout_ms=str(1000 * PATIENCE),
        RAY_worker_register_timeout_seconds=str(PATIENCE),
    )
    server.wait_for((home / "ready").exists)
    return server


def _run_node(role, port, sockets, ready):
    from pathlib import Path

    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # Even with usage statistics off, that process asks the clouds' metadata addresses, and reports home.
    assert Node.start_api_server
    Node.start_api_server = lambda *arguments, **options: None
    head = role == "head"
    place = {"gcs_server_port": int(port)} if head else {"gcs_address": f"{LOOPBACK}:{port}"}
    settings = RayParams(
        node_ip_address=LOOPBACK,
        num_cpus=1,
        num_gpus=0,
        resources={"TPU": 0},  # Nor is a metadata address asked about those.
        object_store_memory=80 * 2**20,
        temp_dir=sockets if head else None,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        **place,
    )
    node = Node(settings, head=head, spawn_reaper=False)
    Path(ready).touch()
    sys.stdin.read()  # Until the tests end, however they do.
    node.kill_all_processes(check_alive=False)


if __name__ == "__main__":
    _run_node(*sys.argv[1:])
