"""The calls of torch's that the kit makes, for matrices whose elements are all equal. Nothing here uses a GPU."""

import os
import time
from types import SimpleNamespace

__version__ = "stand-in"
bfloat16, float32 = "torch.bfloat16", "torch.float32"
cuda = SimpleNamespace(
    is_available=lambda: os.environ["CUDA_VISIBLE_DEVICES"].startswith("GPU-"),
    get_device_capability=lambda: (9, 0),
    synchronize=lambda: time.sleep(0.1),
)
distributed = SimpleNamespace(
    init_process_group=lambda backend, init_method, rank, world_size: None,
    all_reduce=lambda matrix: None,
    destroy_process_group=lambda: None,
)


def full(size, element):
    return SimpleNamespace(size=size, element=element, sum=lambda: SimpleNamespace(item=lambda: size * size * element))


def ones(rows, columns, device, dtype=float32):
    return full(rows, 1)


def mm(left, right):
    return full(left.size, left.size * left.element * right.element)


randn = ones
