"""Completes PyTorch's bridge to a backend that is written in Python. The calls of other backends stay as they are."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d
from torch.distributed import _meta_registrations
from torch.utils._pytree import tree_leaves

from ._tensors import check
from ._work import operation_within

# PyTorch's wrapper has this OpType, and the Work of its own backends has another.
_UNKNOWN_OP_TYPE = 100


def cpu_backend_of(group: dist.ProcessGroup | None) -> c10d.Backend | None:
    cpu = torch.device("cpu")
    if group is None or cpu not in group._device_types:
        return None
    backend = group._get_backend(cpu)
    return getattr(backend, "wrapped_pg", backend)


def forward_methods_of_work() -> None:
    """PyTorch wraps each Work in one that would never be completed, and would have no source rank or result."""
    op_type_of = getattr(dist.Work, "_get_op_type")

    def forwarding(name: str) -> Callable[[dist.Work], object]:
        original = getattr(dist.Work, name)

        def method(work: dist.Work) -> object:
            operation = operation_within(work) if op_type_of(work) == _UNKNOWN_OP_TYPE else None
            return original(work) if operation is None else getattr(operation, name)()

        return method

    for name in "is_completed", "is_success", "exception", "result", "source_rank", "_source_rank":
        setattr(dist.Work, name, forwarding(name))


def forward_gather_single(backend_class: type[c10d.Backend]) -> None:
    """PyTorch does not look for this one method in a Python class."""
    original = getattr(dist.ProcessGroup, "gather_single")

    def gather_single(
        group: dist.ProcessGroup, output: Tensor, input: Tensor, opts: c10d.GatherOptions = c10d.GatherOptions()
    ) -> object:
        backend = cpu_backend_of(group) if input.is_cpu else None
        if isinstance(backend, backend_class):
            return getattr(backend, "gather_single")(output, input, opts)
        return original(group, output, input, opts)

    setattr(dist.ProcessGroup, "gather_single", gather_single)


def make_shrunk_groups(backend_class: type[c10d.Backend]) -> None:
    """PyTorch labels each shrunk CPU backend as Gloo, and DDP then crashes on it.

    It would also connect to the store again, which may have been lost with rank 0.
    """
    original = dist.distributed_c10d._create_shrunk_process_group

    def create(backend: c10d.Backend, ranks: list[int], metadata: Any, is_default: bool) -> dist.ProcessGroup:
        if not isinstance(backend, backend_class):
            return original(backend, ranks, metadata, is_default)
        name, custom = metadata["new_group_name"], dist.ProcessGroup.BackendType.CUSTOM
        group = dist.ProcessGroup(c10d.PrefixStore(f"{name}/", metadata["store"]), backend.rank(), backend.size())
        group._register_backend(torch.device("cpu"), custom, backend)
        group._set_default_backend(custom)
        group._set_group_name(name)
        group._set_group_desc("default:shrunken" if is_default else f"{metadata['original_group_name']}:shrunk")
        return group

    setattr(dist.distributed_c10d, "_create_shrunk_process_group", create)


def refuse_meta_tensors(backend_class: type[c10d.Backend]) -> None:
    """PyTorch would ask no backend, and report success. That stays so for the fake tensors that it traces with."""
    original: Callable[..., object] = _meta_registrations.create_fakework

    def create_fakework(arguments: tuple[object, ...], return_first_arg: bool = True) -> object:
        tensors = [each for each in tree_leaves(arguments) if type(each) in (Tensor, torch.nn.Parameter)]
        boxed = next((each for each in arguments if isinstance(each, torch.ScriptObject)), None)
        if tensors and boxed is not None and isinstance(cpu_backend_of(dist.ProcessGroup.unbox(boxed)), backend_class):
            check(tensors)
        return original(arguments, return_first_arg)

    setattr(_meta_registrations, "create_fakework", create_fakework)
