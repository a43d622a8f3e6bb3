"""Keeps the GPU busy with a large matrix product for the given seconds, and prints its speed."""

import sys
import time

import torch

if not torch.cuda.is_available():
    print(f"torch {torch.__version__} cannot use this GPU", file=sys.stderr)
    sys.exit(3)

SIZE = 8192
kind = torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float32
matrix = torch.randn(SIZE, SIZE, device="cuda", dtype=kind)  # Zeros would draw far less power.
torch.mm(matrix, matrix)
torch.cuda.synchronize()

start, products = time.monotonic(), 0
while time.monotonic() - start < float(sys.argv[1]):
    for _ in range(10):
        torch.mm(matrix, matrix)
        products += 1
    torch.cuda.synchronize()
print(f"{2 * SIZE**3 * products / (time.monotonic() - start) / 1e12:.0f} TFLOP/s in {kind}")
