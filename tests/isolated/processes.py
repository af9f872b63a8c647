"""Processes for the tests to start, signal and read."""

import json
import multiprocessing
import os
import socket
import sys
import time

from tests.support import SENTENCES, small_config

# 13 sentences in batches of 5 divide over neither the hosts nor their devices.
TEXTS = SENTENCES[:13]
CONFIG = small_config(
    training__steps=8, training__batch_size=5, training__learning_rate=3e-3, encoder__whiten=8
)
_FORKS = multiprocessing.get_context("forkserver")  # so that the imports are paid for once
_FORKS.set_forkserver_preload(
    ["lvae_jax.training.train", "lvae_jax.probes.report.probe", "distrax", "grain", "pytest"]
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _child(work, arguments, environment, prefix):
    os.environ.update(environment)
    for number, suffix in enumerate(["out", "err"], start=1):
        os.dup2(os.open(f"{prefix}.{suffix}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    import jax

    jax.config.update("jax_num_cpu_devices", int(os.environ.get("DEVICES", 1)))
    if (result := work(*arguments)) is not None:
        print(json.dumps(result))
    sys.stdout.flush()
    if jax.distributed.is_initialized():
        jax.distributed.shutdown()


class Process:
    def __init__(self, work, arguments, environment, prefix):
        self._prefix = prefix
        self._process = _FORKS.Process(target=_child, args=(work, arguments, environment, prefix))
        self._process.start()
        self.pid = self._process.pid

    def end(self, within=240):
        """Its status, standard output and standard error."""
        self._process.join(within)
        texts = [self._prefix.with_suffix(suffix).read_text() for suffix in (".out", ".err")]
        assert self._process.exitcode is not None, f"still running after {within} s: {texts[1]}"
        return self._process.exitcode, *texts

    def result(self):
        status, out, err = self.end()
        assert status == 0, err
        return json.loads(out.splitlines()[-1])

    @property
    def ended(self):
        return not self._process.is_alive()

    def kill(self):
        self._process.kill()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def command(*arguments):
    """`lvae`, whose recipe `default` is `CONFIG`."""
    from lvae_jax.cli.main import main
    from lvae_jax.recipes.catalog import RECIPES

    RECIPES["default"] = lambda: CONFIG
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as ended:
        if ended.code:
            raise
