import itertools
import unittest
from datetime import timedelta

import torch
import torch.distributed as dist
from collectives_test import DTYPES, strided, values
from ranks import BOTH, assert_equal, meet, on_ranks, raises


class TransfersTest(unittest.TestCase):
    @on_ranks(2, transports=BOTH)
    def test_every_dtype_and_form(self, rank, size):
        for dtype, shape, form in itertools.product(DTYPES, ((), (0,), (3, 4), (500, 301)), (torch.clone, strided)):
            tensor = form(values(rank, *shape, dtype=dtype))
            dist.recv(tensor, 0) if rank else dist.send(tensor, 1)
            assert_equal(tensor, values(0, *shape, dtype=dtype))

    @on_ranks(3, transports=BOTH)
    def test_a_ring_in_one_batch(self, rank, size):
        left, right, tensor = (rank - 1) % size, (rank + 1) % size, torch.zeros(1 << 20)
        batch = [dist.P2POp(dist.isend, values(rank, 1 << 20), right), dist.P2POp(dist.irecv, tensor, left)]
        for work in dist.batch_isend_irecv(batch):
            work.wait()
        assert_equal(tensor, values(left, 1 << 20))

    @on_ranks(2)
    def test_tags_pick_messages_whose_works_were_dropped(self, rank, size):
        for tag in range(100) if rank == 0 else ():
            dist.isend(values(tag, 100 * tag), 1, tag=tag)
        for tag in reversed(range(100)) if rank == 1 else ():
            dist.recv(tensor := torch.zeros(100 * tag), 0, tag=tag)
            assert_equal(tensor, values(tag, 100 * tag))
        dist.barrier()

    @on_ranks(4, transports=BOTH)
    def test_receiving_from_any_of_ranks_that_then_leave(self, rank, size):
        if rank > 0:
            self.store.wait([f"turn {rank}"])
            dist.send(torch.tensor(rank), 0)
            dist.destroy_process_group()
            self.store.set(f"left {rank}", "")
            return
        for peer in range(1, size):
            self.store.set(f"turn {peer}", "")
            self.assertEqual((dist.recv(tensor := torch.tensor(0)), tensor.item()), (peer, peer))
            self.store.wait([f"left {peer}"])

    @on_ranks(3)
    def test_the_source_in_a_subgroup_is_a_global_rank(self, rank, size):
        group = dist.new_group([1, 2])
        if rank == 2:
            dist.send_object_list(["text"], 1, group)
            dist.send(torch.ones(1), 1, group)
        elif rank == 1:
            dist.recv_object_list(objects := [None], 2, group)
            self.assertEqual((objects, dist.recv(torch.ones(1), group=group)), (["text"], 2))

    @on_ranks(2, transports=BOTH)
    def test_a_transfer_goes_on_while_its_caller_makes_no_call(self, rank, size):
        tensor = strided(values(rank, 1000, 1000))
        if rank == 0:
            work = dist.isend(tensor, 1)
            self.store.wait(["received"])
            work.wait()
        else:
            assert_equal(dist.irecv(tensor, 0).get_future().wait(), [values(0, 1000, 1000)])
            self.store.set("received", "")

    @on_ranks(2)
    def test_a_receive_outlasts_a_timed_wait(self, rank, size):
        if rank == 0:
            work = dist.irecv(tensor := torch.zeros(1), 1)
            with raises("timed out"):
                work.wait(timedelta(milliseconds=10))
            self.assertFalse(work.is_completed())
        meet(self.store, "waited", size)
        if rank == 1:
            return dist.send(torch.ones(1), 0)
        while not work.is_completed():
            pass
        self.assertEqual(tensor.item(), 1)

    @on_ranks(2)
    def test_a_message_that_does_not_fit(self, rank, size):
        if rank == 0:
            dist.send(torch.ones(3), 1, tag=1)
            dist.send(torch.ones(3), 1, tag=2)
        else:
            with raises("3", "2"):
                dist.recv(torch.ones(2), 0, tag=1)
            with raises("float32", "int32"):
                dist.recv(torch.ones(3).int(), 0, tag=2)
        with raises("7"):
            dist.send(torch.ones(1), group_dst=7)
        dist.barrier()

    @on_ranks(4)
    def test_a_monitored_barrier_names_those_that_are_late(self, rank, size):
        dist.monitored_barrier()
        if rank == 0:
            with raises("Ranks 1, 2, 3 failed to pass monitoredBarrier in 50 ms"):
                dist.monitored_barrier(timeout=timedelta(milliseconds=50), wait_all_ranks=True)
        meet(self.store, "end", size)
