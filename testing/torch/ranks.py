"""Runs the body of a test on several ranks. They are forked, so that PyTorch is imported only once."""

import contextlib
import faulthandler
import functools
import os
import re
import signal
import sys
import tempfile
import traceback
from datetime import timedelta

import torch
import torch._dynamo  # DDP would import this in each rank.
import torch.distributed as dist
import torch.distributed.tensor  # So would assert_close.

LONGEST_TEST = 120
PATIENCE = timedelta(seconds=60)
BOTH = ("shm", "ucx")


def fork(body):
    """Returns the id of a process that runs `body`, and ends with status 1 after an exception."""
    sys.stdout.flush()
    if process := os.fork():
        return process
    status = 1
    try:
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(LONGEST_TEST)
        body()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def run_ranks(size, body, killed=()):
    """Calls body(rank, store) in each of `size` processes. Those in `killed` must end by SIGKILL."""

    def run(rank):
        torch.set_num_threads(1)
        torch.manual_seed(0)
        body(rank, dist.FileStore(f"{folder}/store", -1))
        if dist.is_initialized():
            dist.destroy_process_group()

    with tempfile.TemporaryDirectory() as folder:
        processes = [fork(functools.partial(run, rank)) for rank in range(size)]
        statuses = [os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]) for process in processes]
    assert statuses == [-signal.SIGKILL if rank in killed else 0 for rank in range(size)], statuses


def on_ranks(*sizes, transports=("shm",), backend="pcomm", killed=()):
    """Makes a test of a method body(self, rank, size). It runs in a process group, whose store is `self.store`."""

    def decorate(body):
        @functools.wraps(body)
        def test(self):
            def run(rank, store):
                os.environ["PCOMM_TRANSPORT"] = transport
                self.store = store
                dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=PATIENCE)
                body(self, rank, size)

            for size in sizes:
                for transport in transports:
                    with self.subTest(size=size, transport=transport):
                        run_ranks(size, run, killed)

        return test

    return decorate


def meet(store, name, size):
    """This is a barrier that does not use the process group."""
    if store.add(name, 1) == size:
        store.set(f"{name}/all", "")
    store.wait([f"{name}/all"])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@contextlib.contextmanager
def raises(*patterns, kind=RuntimeError):
    try:
        yield
    except kind as error:
        assert all(re.search(pattern, str(error)) for pattern in patterns), f"{patterns} are not all in: {error}"
    else:
        raise AssertionError(f"there was no {kind.__name__}")


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
