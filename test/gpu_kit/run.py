#!/usr/bin/env python3
"""Tests gpuenv on this machine's GPU. README.md, beside this file, says how."""

import sys

if sys.version_info < (3, 8):  # noqa: UP036
    sys.exit("the kit needs Python 3.8 or newer; name one, such as: python3.11 " + sys.argv[0])
sys.dont_write_bytecode = True

from kit.main import main  # noqa: E402

sys.exit(main())
