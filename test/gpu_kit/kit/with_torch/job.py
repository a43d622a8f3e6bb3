"""The main job: a matrix product and an all-reduce. It lists the files that it has loaded in ./maps."""

import sys
from pathlib import Path

import torch


def list_loaded_files() -> None:
    lines = Path("/proc/self/maps").read_text().splitlines()
    Path("maps").write_text("\n".join(sorted({line.split(None, 5)[-1] for line in lines if "/" in line})))


list_loaded_files()
if not torch.cuda.is_available():
    print(f"torch {torch.__version__} cannot use this GPU", file=sys.stderr)
    sys.exit(3)

SIZE = 256
torch.distributed.init_process_group("nccl", init_method=f"file://{Path.cwd()}/rendezvous", rank=0, world_size=1)
ones = torch.ones(SIZE, SIZE, device="cuda")
product = torch.mm(ones, ones)
torch.distributed.all_reduce(product)
total = product.sum().item()
torch.distributed.destroy_process_group()
list_loaded_files()
if total != SIZE**3:
    sys.exit(f"the product's sum is {total}, and should be {SIZE**3}")
print(f"torch {torch.__version__} ran a matrix product and an all-reduce")
