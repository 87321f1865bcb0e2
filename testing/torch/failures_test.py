import os
import signal
import threading
import time
import unittest
from datetime import timedelta

import torch
import torch.distributed as dist
from ranks import BOTH, assert_equal, die, fork, meet, on_ranks, raises, run_ranks
from torch.nn.parallel import DistributedDataParallel

SOON = timedelta(milliseconds=100)


# Each of these waits for the other rank of two. It gets a group of its own, and a model on that group.
WAITS = {
    "blocking": lambda group, model: dist.all_reduce(torch.ones(1 << 16), group=group),
    "work": lambda group, model: dist.barrier(group, async_op=True).wait(),
    "future": lambda group, model: dist.barrier(group, async_op=True).get_future().wait(),
    "backward": lambda group, model: model(torch.ones(4)).sum().backward(),
    "receive": lambda group, model: dist.recv(torch.ones(1), 1, group),
    "receive from any": lambda group, model: dist.recv(torch.ones(1), group=group),
    "receive's future": lambda group, model: dist.irecv(torch.ones(1), 1, group).get_future().wait(),
    "send": lambda group, model: dist.send(torch.ones(1 << 20), 1, group),
}


def prepare_waits():
    groups = [dist.new_group() for _ in WAITS]
    models = [DistributedDataParallel(torch.nn.Linear(4, 4), process_group=group) for group in groups]
    return list(zip(WAITS.values(), groups, models))


class FailuresTest(unittest.TestCase):
    @on_ranks(2, transports=BOTH, killed=[1])
    def test_every_wait_names_a_dead_rank(self, rank, size):
        waits = prepare_waits()
        meet(self.store, "ready", size)
        if rank == 1:
            die()
        for wait, group, model in waits:
            with raises("rank 1", "^(?!.*timed out)"):
                wait(group, model)

    @on_ranks(2)
    def test_every_wait_has_the_groups_timeout(self, rank, size):
        for wait, group, model in prepare_waits():
            if rank == 0:
                dist.set_timeout(SOON, group)
                with raises("timed out after 100ms"):
                    wait(group, model)
        meet(self.store, "end", size)

    @on_ranks(2)
    def test_ctrl_c_ends_every_wait(self, rank, size):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for wait, group, model in prepare_waits():
            if rank == 0:
                dist.set_timeout(timedelta(days=1), group)
                with raises(kind=KeyboardInterrupt):
                    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                    try:
                        wait(group, model)
                    except RuntimeError:
                        time.sleep(0)  # PyTorch's own wait has failed, and the next call raises the interrupt.
        meet(self.store, "end", size)

    @on_ranks(4, killed=[3])
    def test_a_subgroup_names_a_dead_rank_as_the_world_does(self, rank, size):
        group = dist.new_group([1, 3])
        meet(self.store, "ready", size)
        if rank == 3:
            die()
        if rank == 1:
            with raises("rank 3", kind=dist.DistBackendError):
                dist.barrier(group)

    @on_ranks(2)
    def test_ranks_that_disagree_see_both_calls(self, rank, size):
        def gather(group):
            dist.all_gather([torch.ones(40 + rank) for _ in range(size)], torch.ones(40 + rank), group)

        def barrier_or_not(group):
            dist.barrier(group) if rank else dist.all_reduce(torch.ones(1), group=group)

        dtype, op = (torch.float32, torch.int32)[rank], (dist.ReduceOp.SUM, dist.ReduceOp.MAX)[rank]
        calls = {
            ("40", "41"): lambda group: dist.all_reduce(torch.ones(40 + rank), group=group),
            ("40", "400000"): lambda group: dist.broadcast(torch.ones(40 * 10_000**rank), 0, group, True).wait(),
            ("41", "40"): gather,
            (r"\[2, 3\]", r"\[3, 2\]"): lambda group: dist.all_reduce(torch.ones(2 + rank, 3 - rank), group=group),
            ("float32", "int32"): lambda group: dist.all_reduce(torch.ones(4, dtype=dtype), group=group),
            ("Sum", "Max"): lambda group: dist.all_reduce(torch.ones(4), op, group),
            ("root 0", "root 1"): lambda group: dist.broadcast(torch.ones(4), rank, group),
            ("Barrier", "AllReduce"): barrier_or_not,
        }
        for both, call in calls.items():
            group = dist.new_group()
            with raises(*both):
                call(group)

    def test_a_join_names_the_rank_that_does_not_come(self):
        def join(rank, store):
            with raises("timed out", "rank 1"):
                dist.init_process_group("pcomm", store=store, rank=0, world_size=2, timeout=SOON)

        run_ranks(1, join)

    @on_ranks(2)
    def test_abort_ends_pending_work(self, rank, size):
        if rank == 0:
            works = [dist.barrier(async_op=True), dist.irecv(torch.ones(1), 1)]
            dist.distributed_c10d._abort_process_group()
            for work in works:
                with raises("pcomm"):
                    work.wait()
        meet(self.store, "end", size)

    @on_ranks(4, transports=BOTH, killed=[0, 2])
    def test_survivors_shrink_twice(self, rank, size):
        members = list(range(size))
        for lost in 2, 0:
            meet(self.store, f"before {lost}", len(members))
            if rank == lost:
                die()
            with raises(rf"rank {members.index(lost)}\b"):
                dist.all_reduce(torch.ones(1))
            dist.shrink_group([members.index(lost)])
            members.remove(lost)
            self.assertEqual((dist.get_rank(), dist.get_world_size()), (members.index(rank), len(members)))
            dist.all_gather_single(tensor := torch.zeros(len(members)), torch.tensor([float(rank)]))
            self.assertEqual(tensor.tolist(), members)

    @on_ranks(3, killed=[2])
    def test_shrinking_fetches_a_survivor_that_waits_for_another(self, rank, size):
        meet(self.store, "ready", size)
        if rank == 2:
            die()
        with raises("rank 2" if rank == 1 else "shrink_group"):
            dist.recv(torch.ones(1), rank + 1)
        dist.shrink_group([2])
        dist.all_reduce(tensor := torch.ones(1))
        self.assertEqual(tensor.item(), 2)

    @on_ranks(3)
    def test_shrinking_away_a_living_rank(self, rank, size):
        dist.barrier()
        if rank != 1:
            dist.shrink_group([1])
            dist.all_reduce(tensor := torch.tensor(rank))
            self.assertEqual(tensor.item(), 2)
        meet(self.store, "end", size)

    @on_ranks(2, transports=BOTH)
    def test_forked_data_loaders_do_no_harm(self, rank, size):
        loader = torch.utils.data.DataLoader(torch.arange(8.0), 4, num_workers=2, multiprocessing_context="fork")
        for _ in range(2):
            for batch in loader:
                dist.all_reduce(total := batch.clone(), async_op=True).wait()
                assert_equal(total, size * batch)

    @on_ranks(2, transports=BOTH, killed=[1])
    def test_a_child_neither_uses_the_group_nor_hides_a_death(self, rank, size):
        def child():
            for async_op in False, True:
                with raises("fork"):
                    dist.barrier(async_op=async_op)
            dist.destroy_process_group()
            self.store.set(f"tried {rank}", "")
            self.store.wait(["noticed"])

        process = fork(child)
        self.store.wait([f"tried {rank}"])
        dist.all_reduce(tensor := torch.ones(1))
        self.assertEqual(tensor.item(), size)
        meet(self.store, "ready", size)
        if rank == 1:
            die()
        with raises("rank 1", "^(?!.*timed out)"):
            dist.barrier()
        self.store.set("noticed", "")
        self.assertEqual(os.waitpid(process, 0)[1], 0)
