"""Each fault is a context manager. The cluster has recovered when its block exits."""

import random
import signal
from contextlib import contextmanager

from tests.faults.cluster import start_processes
from tests.faults.load_generator import run_site_command


@contextmanager
def stop_processes(*processes):
    for process in processes:
        process.stop()
    try:
        yield
    finally:
        start_processes(processes)


def kill_worker(cluster):
    return stop_processes(random.choice(cluster.workers))


def kill_web_service(cluster):
    return stop_processes(random.choice(cluster.web_services))


@contextmanager
def kill_all_services(cluster):
    for service in cluster.services:
        service.send_signal(signal.SIGKILL)
    with stop_processes(*cluster.services), stop_processes(*cluster.servers):
        yield


def stop_redis(cluster):
    return stop_processes(cluster.servers.redis)


@contextmanager
def suspend_redis(cluster):
    cluster.servers.redis.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        cluster.servers.redis.send_signal(signal.SIGCONT)


@contextmanager
def flush_redis(cluster):
    """Stops the workers first, so that the queues hold messages. A suspended worker could keep the phase's row lock."""
    with stop_processes(*cluster.workers):
        yield
        cluster.servers.redis.client.flushall()


def restart_postgres(cluster):
    return stop_processes(cluster.servers.postgres)


def stop_storage(cluster):
    return stop_processes(cluster.servers.s3)


@contextmanager
def duplicate_messages(cluster):
    run_site_command(cluster, "resend-messages")
    yield


FAULTS = [
    kill_worker,
    kill_web_service,
    kill_all_services,
    stop_redis,
    suspend_redis,
    flush_redis,
    restart_postgres,
    stop_storage,
    duplicate_messages,
]
