"""Trains a small network under a launcher: train.py compare | survive | restart. Rank 0 prints the outcome."""

import os
import signal
import sys
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

STEPS = 20


def new_network():
    torch.manual_seed(0)
    layers = torch.nn.Linear(16, 301), torch.nn.Tanh(), torch.nn.Linear(301, 301), torch.nn.Linear(301, 1)
    return torch.nn.Sequential(*layers)


def with_ddp(network, group=None):
    return DistributedDataParallel(network, process_group=group, bucket_cap_mb=0.1)


def with_fsdp2(network, group):
    for module in network[0], network[2], network:
        fully_shard(module, mesh=DeviceMesh.from_group(group, "cpu"))
    return network


def losses_of(model, steps=STEPS):
    """Each rank has data of its own, so its losses depend on the others' gradients."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs = torch.randn(32, 16, generator=torch.Generator().manual_seed(dist.get_rank()))
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    assert steps == 1 or losses[-1] < losses[0], losses
    return torch.stack(losses)


def compare():
    groups = dist.group.WORLD, dist.new_group(backend="gloo")
    gaps = []
    for wrap in with_ddp, with_fsdp2:
        ours, gloos = (losses_of(wrap(new_network(), group)) for group in groups)
        torch.testing.assert_close(ours, gloos, rtol=1e-4, atol=0)
        gaps.append((ours / gloos - 1).abs().max())
    dist.all_reduce(largest := torch.stack(gaps), dist.ReduceOp.MAX)
    return f"losses match Gloo's, within {largest[0]:.0e} for DDP and {largest[1]:.0e} for FSDP2"


def survive():
    network, lost = new_network(), int(os.environ["LOST_RANK"])
    model = with_ddp(network)
    before = losses_of(model, 5)
    dist.barrier()
    if dist.get_rank() == lost:
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        losses_of(model, 1)
    except RuntimeError as error:
        assert f"rank {lost}" in str(error), error
    else:
        raise AssertionError("the step did not fail")
    dist.shrink_group([lost])
    del model
    after = losses_of(with_ddp(network))
    dist.all_gather_object(weights := [None] * dist.get_world_size(), network[2].weight)
    assert all(torch.equal(each, weights[0]) for each in weights)
    return f"{dist.get_world_size()} survivors went on, from a loss of {before[-1]:.3g} to {after[-1]:.3g}"


def restart():
    attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
    if (attempt, dist.get_rank()) == (0, 1):
        os.kill(os.getpid(), signal.SIGKILL)
    losses_of(with_ddp(new_network()))
    return f"attempt {attempt} has trained"


if __name__ == "__main__":
    torch.set_num_threads(1)
    os.environ.setdefault("RANK", os.environ.get("PCOMM_RANK", ""))
    os.environ.setdefault("WORLD_SIZE", os.environ.get("PCOMM_SIZE", ""))
    dist.init_process_group("pcomm", timeout=timedelta(seconds=60))
    outcome = {"compare": compare, "survive": survive, "restart": restart}[sys.argv[1]]()
    if dist.get_rank() == 0:
        print(outcome, flush=True)
