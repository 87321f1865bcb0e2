import functools
import itertools
import threading
import unittest

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from ranks import BOTH, assert_equal, meet, on_ranks, raises
from torch._subclasses import FakeTensorMode
from torch.distributed import ReduceOp

INTEGERS = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint16, torch.uint32, torch.uint64)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.float8_e4m3fn, torch.float8_e5m2)
COMPLEX = (torch.complex64, torch.complex128)
DTYPES = (*INTEGERS, *FLOATS, *COMPLEX, torch.bool)


def values(rank, *shape, dtype=torch.float32):
    """Returns small whole numbers, which every dtype holds, and which differ by rank and place."""
    numbers = torch.randint(0, 4, shape, generator=torch.Generator().manual_seed(rank))
    return (numbers * (1 + 2j) if dtype.is_complex else numbers).to(dtype)


def strided(tensor):
    """Returns the same values, with gaps and the dimensions reversed in memory."""
    wide = torch.zeros(*reversed(tensor.shape), 2, dtype=tensor.dtype)[..., 0]
    return wide.permute(list(reversed(range(tensor.dim())))).copy_(tensor)


def finish(work):
    if work is not None:
        work.wait()


def reductions_of(dtype, size):
    """Yields each ReduceOp that the dtype has, with a function of a list of wide tensors."""

    def fold(function):
        return functools.partial(functools.reduce, function)

    yield ReduceOp.SUM, sum
    yield ReduceOp.PRODUCT, fold(torch.mul)
    if not dtype.is_complex:
        yield ReduceOp.MIN, fold(torch.minimum)
        yield ReduceOp.MAX, fold(torch.maximum)
    if dtype in FLOATS + COMPLEX:
        yield ReduceOp.AVG, lambda each: sum(each) / size
        yield ReduceOp.PREMUL_SUM(0.5), lambda each: sum(each) / 2
        yield ReduceOp.PREMUL_SUM(torch.tensor([2.0])), lambda each: sum(each) * 2
    else:
        yield ReduceOp.BAND, fold(torch.bitwise_and)
        yield ReduceOp.BOR, fold(torch.bitwise_or)
        yield ReduceOp.BXOR, fold(torch.bitwise_xor)
    if dtype in INTEGERS:
        yield ReduceOp.AVG, lambda each: sum(each) // size


class CollectivesTest(unittest.TestCase):
    @on_ranks(1, 2, 3)
    def test_every_reduction_of_every_dtype(self, rank, size):
        for dtype, length in itertools.product(DTYPES, (2, 3000)):
            wide = torch.complex128 if dtype.is_complex else torch.float64 if dtype in FLOATS else torch.int64
            inputs = [values(peer, size * length, dtype=dtype) for peer in range(size)]
            for op, function in reductions_of(dtype, size):
                expected = function([each.to(wide) for each in inputs]).to(dtype).to(wide)

                def check(actual, wanted):
                    torch.testing.assert_close(actual.to(wide), wanted, rtol=1e-6, atol=0, msg=f"{op} of {dtype}")

                if not (dtype.is_complex and op == ReduceOp.PRODUCT):
                    dist.all_reduce(tensor := inputs[rank].clone(), op)
                    check(tensor, expected)
                dist.reduce(tensor := inputs[rank].clone(), size - 1, op)
                check(tensor, expected if rank == size - 1 else inputs[rank].to(wide))
                dist.reduce_scatter_single(part := torch.empty(length, dtype=dtype), tensor := inputs[rank].clone(), op)
                check(part, expected.chunk(size)[rank])
                check(tensor, inputs[rank].to(wide))

    def check_every_collective(self, rank, size, shape, dtype, form, async_op):
        def of(peer):
            return values(peer, *shape, dtype=dtype)

        def blank(*lengths):
            return form(torch.zeros(lengths or shape, dtype=dtype))

        everyone, root, options = range(size), size - 1, {"async_op": async_op}
        stacked = torch.stack([of(peer) for peer in everyone])
        finish(dist.broadcast(tensor := form(of(rank)), root, **options))
        assert_equal(tensor, of(root))
        finish(dist.all_gather(tensors := [blank() for _ in everyone], form(of(rank)), **options))
        assert_equal(torch.stack(tensors), stacked)
        finish(dist.all_gather_single(tensor := blank(size, *shape), form(of(rank)), **options))
        assert_equal(tensor, stacked)
        tensors = [blank() for _ in everyone] if rank == root else None
        finish(dist.gather(form(of(rank)), tensors, root, **options))
        finish(dist.gather_single(form(of(rank)), tensor := blank(size, *shape), root, **options))
        if rank == root:
            assert_equal(torch.stack(tensors), stacked)
            assert_equal(tensor, stacked)
        tensors = [form(of(peer)) for peer in everyone] if rank == root else None
        finish(dist.scatter(tensor := blank(), tensors, root, **options))
        assert_equal(tensor, of(rank))

        sent = [of(rank * size + peer) for peer in everyone]
        received = torch.stack([of(peer * size + rank) for peer in everyone])
        finish(dist.all_to_all(tensors := [blank() for _ in everyone], [form(each) for each in sent], **options))
        assert_equal(torch.stack(tensors), received)
        finish(dist.all_to_all_single(tensor := blank(size, *shape), form(torch.stack(sent)), **options))
        assert_equal(tensor, received)
        if dtype in (torch.float32, torch.int16):
            finish(dist.all_reduce(tensor := form(of(rank)), **options))
            assert_equal(tensor, sum(stacked))
            finish(dist.reduce(tensor := form(of(rank)), root, **options))
            assert_equal(tensor, sum(stacked) if rank == root else of(rank))
            finish(dist.reduce_scatter(tensor := blank(), [form(each) for each in sent], **options))
            assert_equal(tensor, sum(received))
            finish(dist.reduce_scatter_single(tensor := blank(), form(torch.stack(sent)), **options))
            assert_equal(tensor, sum(received))
        finish(dist.barrier(**options))

    @on_ranks(1, 2, 5, transports=BOTH)
    def test_every_collective_in_every_form(self, rank, size):
        shapes = (), (0,), (3, 0), (7,), (3, 4), (300, 201)
        for shape, form, async_op in itertools.product(shapes, (torch.clone, strided), (False, True)):
            self.check_every_collective(rank, size, shape, torch.float32, form, async_op)

    @on_ranks(2)
    def test_every_collective_of_every_dtype(self, rank, size):
        for dtype, form in itertools.product(DTYPES, (torch.clone, strided)):
            self.check_every_collective(rank, size, (3, 5), dtype, form, False)

    @on_ranks(2)
    def test_ranks_may_differ_in_their_strides(self, rank, size):
        self.check_every_collective(rank, size, (30, 50), torch.int16, strided if rank else torch.clone, bool(rank))

    @on_ranks(3, transports=BOTH)
    def test_uneven_blocks(self, rank, size):
        for width in 2, 20_000:
            inputs = [values(peer, peer, width) for peer in range(size)]
            dist.all_gather(tensors := [torch.zeros_like(each) for each in inputs], inputs[rank])
            assert_equal(tensors, inputs)
            dist.reduce_scatter(tensor := torch.zeros(rank, width), inputs)
            assert_equal(tensor, size * inputs[rank])

            def block(source, target):
                return values(source * size + target, (source + 2 * target) % 4, width)

            sent, expected = [block(rank, peer) for peer in range(size)], [block(peer, rank) for peer in range(size)]
            dist.all_to_all(tensors := [torch.zeros_like(each) for each in expected], sent)
            assert_equal(tensors, expected)
            tensor = torch.zeros_like(torch.cat(expected))
            dist.all_to_all_single(tensor, torch.cat(sent), list(map(len, expected)), list(map(len, sent)))
            assert_equal(tensor, torch.cat(expected))

    @on_ranks(3)
    def test_outputs_may_hold_their_inputs(self, rank, size):
        for length in 4, 50_000:
            expected = values(0, size, length)
            tensor = torch.zeros(size, length)
            dist.all_gather_single(tensor, tensor[rank].copy_(expected[rank]))
            assert_equal(tensor, expected)
            dist.reduce_scatter_single(tensor[rank], tensor)
            assert_equal(tensor[rank], size * expected[rank])
            dist.all_to_all_single(tensor.copy_(expected), tensor)
            assert_equal(tensor, expected[rank].expand(size, length))
            own = expected[rank].clone()
            dist.all_gather([own] * size, own)
            assert_equal(own, expected[-1])

    @on_ranks(2)
    def test_parameters_and_inference_tensors(self, rank, size):
        parameter = torch.nn.Parameter(strided(values(rank, 3, 4)))
        with torch.inference_mode():
            inferred = strided(values(rank, 3, 4))
        for tensor in parameter, inferred:
            dist.all_reduce(tensor, async_op=True).wait()
            assert_equal(tensor.detach(), values(0, 3, 4) + values(1, 3, 4))

    @on_ranks(3)
    def test_sparse_all_reduce(self, rank, size):
        inputs = [values(peer, 9, 2) * (values(peer + 7, 9, 1) < peer) for peer in range(size)]
        for dimensions in 1, 2:
            work = dist.all_reduce(tensor := inputs[rank].to_sparse(dimensions), async_op=True)
            assert_equal(work.get_future().wait()[0].to_dense(), sum(inputs))
            assert_equal(tensor.to_dense(), sum(inputs))

    @on_ranks(2)
    def test_coalesced_and_functional_collectives(self, rank, size):
        first, second = ([values(peer, length) for peer in range(size)] for length in (4, 6))
        with dist._coalescing_manager():
            dist.all_reduce(one := first[rank].clone())
            dist.all_reduce(two := second[rank].clone())
        assert_equal([one, two], [sum(first), sum(second)])
        lists = [[torch.zeros(4), torch.zeros(6)] for _ in first]
        dist.all_gather_coalesced(lists, [first[rank], second[rank]])
        assert_equal(lists, list(zip(first, second)))
        world = dist.group.WORLD
        assert_equal(functional.all_reduce(first[rank], "avg", world) + 0, sum(first) / size)
        assert_equal(functional.all_gather_single(first[rank], 0, world) + 0, torch.cat(first))
        assert_equal(functional.reduce_scatter_single(first[rank], "sum", 0, world) + 0, sum(first).chunk(size)[rank])

    @on_ranks(3)
    def test_objects(self, rank, size):
        objects = [{"rank": "x" * 1000 * peer} for peer in range(size)]
        dist.all_gather_object(gathered := [None] * size, objects[rank])
        self.assertEqual(gathered, objects)
        dist.gather_object(objects[rank], gathered := [None] * size if rank == 1 else None, dst=1)
        self.assertEqual(gathered, objects if rank == 1 else None)
        dist.broadcast_object_list(own := [objects[rank]], src=2)
        self.assertEqual(own, [objects[2]])
        dist.scatter_object_list(own, objects if rank == 0 else None)
        self.assertEqual(own, [objects[rank]])

    @on_ranks(2)
    def test_wrong_calls_leave_the_group_fit(self, rank, size):
        with raises("Cannot use ReduceOp.BAND with torch.float32"):
            dist.all_reduce(torch.ones(1), ReduceOp.BAND, async_op=True)
        with raises("invalid root rank 2", kind=ValueError):
            dist.broadcast(torch.ones(1), group_src=2)
        with raises("has 1 tensors, but the group has 2", kind=ValueError):
            dist.all_gather([torch.ones(1)], torch.ones(1))
        with raises("torch.float32 and torch.int64", kind=ValueError):
            dist.all_gather_single(torch.ones(2).long(), torch.ones(1))
        with raises("size 3, which 2 ranks cannot share"):
            dist.all_to_all_single(torch.ones(3), torch.ones(3))
        with raises("only CPU tensors", "meta", kind=ValueError):
            dist.all_reduce(torch.ones(1, device="meta"))
        with FakeTensorMode():
            dist.all_reduce(torch.ones(1))
        dist.all_reduce(tensor := torch.ones(1))
        self.assertEqual(tensor.item(), size)


class AsynchronyTest(unittest.TestCase):
    @on_ranks(2, transports=BOTH)
    def test_a_collective_ends_while_its_caller_makes_no_call(self, rank, size):
        tensor, ended = torch.ones(1 << 20), threading.Event()
        if rank == 1:
            self.store.wait(["started"])
        work = dist.all_reduce(tensor, async_op=True)
        work.get_future().add_done_callback(lambda _: ended.set())
        if rank == 0:
            self.assertFalse(work.is_completed())
            self.store.set("started", "")
        ended.wait()
        while not work.is_completed():
            pass
        self.assertTrue(work.is_success())
        assert_equal(work.result(), [torch.full_like(tensor, size)])

    @on_ranks(3)
    def test_collectives_run_in_the_order_of_their_calls(self, rank, size):
        tensor = strided(torch.ones(2, 3).double())
        for step in range(30):
            dist.all_reduce(tensor, async_op=(step + rank) % 7 != 0)
        dist.barrier()
        assert_equal(tensor, torch.full((2, 3), 3.0**30, dtype=torch.float64))

    @on_ranks(2)
    def test_a_callback_may_wait_for_a_collective_of_its_own(self, rank, size):
        def again(future):
            return dist.all_reduce(future.value()[0].repeat(2), async_op=True).get_future().wait()[0]

        futures = [dist.all_reduce(torch.ones(n), async_op=True).get_future().then(again) for n in range(1, 50)]
        assert_equal([future.wait() for future in futures], [torch.full((2 * n,), 4.0) for n in range(1, 50)])

    @on_ranks(2)
    def test_threads_may_each_use_a_group(self, rank, size):
        tensors = {dist.new_group(): torch.ones(5000).double() for _ in range(3)}

        def use(group):
            for _ in range(40):
                dist.all_reduce(tensors[group], group=group)

        threads = [threading.Thread(target=use, args=[group]) for group in tensors]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert_equal(list(tensors.values()), [torch.full((5000,), 2.0**40, dtype=torch.float64)] * 3)

    @on_ranks(2)
    def test_a_wait_lets_other_threads_run(self, rank, size):
        if rank == 0:
            threading.Timer(0.1, self.store.set, ["go", ""]).start()
        else:
            self.store.wait(["go"])
        dist.all_reduce(tensor := torch.ones(1))
        self.assertEqual(tensor.item(), size)


class GroupsTest(unittest.TestCase):
    @on_ranks(4)
    def test_subgroups(self, rank, size):
        for members in [0, 2], [1, 2, 3], [3]:
            group = dist.new_group(members)
            if rank in members:
                dist.all_reduce(tensor := torch.tensor(rank), group=group)
                self.assertEqual(tensor.item(), sum(members))
                dist.broadcast(tensor := torch.tensor(rank), members[-1], group)
                self.assertEqual(tensor.item(), members[-1])
                dist.destroy_process_group(group)
        pair = dist.new_group([rank // 2 * 2, rank // 2 * 2 + 1], use_local_synchronization=True)
        dist.all_reduce(tensor := torch.tensor(rank), group=pair)
        self.assertEqual(tensor.item(), 1 if rank < 2 else 5)

    @on_ranks(2, backend="cpu:pcomm,cuda:gloo")
    def test_beside_other_backends(self, rank, size):
        self.assertEqual(dist.group.WORLD._get_backend(torch.device("cpu")).name(), "pcomm")
        for group in None, dist.new_group(backend="gloo"):
            work = dist.all_reduce(tensor := torch.ones(1), group=group, async_op=True)
            work.wait()
            self.assertEqual((work.is_completed(), tensor.item()), (True, size))
            if rank == 0:
                self.assertEqual(dist.recv(tensor, group=group), 1)
            else:
                dist.send(tensor, 0, group)

    @on_ranks(3)
    def test_a_store_serves_one_group_after_another(self, rank, size):
        for _ in range(3):
            dist.destroy_process_group()
            dist.init_process_group("pcomm", store=self.store, rank=rank, world_size=size)
            dist.all_reduce(tensor := torch.ones(1))
            self.assertEqual(tensor.item(), size)

    @on_ranks(2, transports=BOTH)
    def test_destroying_a_group_ends_its_collectives_first(self, rank, size):
        meet(self.store, "start", size)
        dist.all_reduce(tensor := torch.ones(1 << 20), async_op=True)
        dist.destroy_process_group()
        assert_equal(tensor, torch.full_like(tensor, size))
