"""Asks the driver or NVML, and prints each call with its case, status, milliseconds and answer, between tabs."""

from __future__ import annotations

import ctypes
import time
from typing import Any

from .nvidia import Handle, call


class Questioner:
    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)

    def __call__(self, function: str, *arguments: object, case: str = "", shown: slice = slice(None)) -> bool:
        """`shown` is the part of each answer that does not identify the hardware."""
        print(function, case, "", sep="\t", end="", flush=True)  # So that the last line names a call that hangs.
        start = time.perf_counter()
        status = call(self.library, function, *arguments)
        milliseconds = (time.perf_counter() - start) * 1000
        filled = [argument for argument in arguments if isinstance(argument, ctypes.Array) and status == 0]
        answer = "; ".join(describe(argument, shown) for argument in filled)
        print("missing" if status is None else status, f"{milliseconds:.3f}", answer, sep="\t", flush=True)
        return status == 0


def describe(answer: Any, shown: slice) -> str:
    if answer._type_ is ctypes.c_char:
        return str(answer.value.decode(errors="replace")[shown])
    return "" if answer._type_ is Handle else " ".join(map(str, answer[shown]))


NOTHING = slice(0)
