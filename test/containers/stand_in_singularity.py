#!/usr/bin/python3
"""What SingularityCE 4 does in OCI mode with an OCI-SIF image, by means of the Apptainer that its prefix links to.

It runs no script in /.singularity.d/env, and it cleans the environment unless it gets --no-compat.
"""

import os
import re
import sys
from pathlib import Path

prefix = Path(__file__).parents[1]
words = sys.argv[1:]
is_asked = "--oci" in words or os.environ.get("SINGULARITY_OCI") == "1"
is_default = "oci mode = yes" in (prefix / "etc/singularity/singularity.conf").read_text()
if (is_asked or is_default) and "--no-oci" not in words:
    words = [re.sub(r"^--bind=[^,]*:/\.singularity\.d/env/[^,]*,", "--bind=", word) for word in words]
    if "--no-compat" not in words:
        words.insert(1, "--cleanenv")
kept = [word for word in words if word not in ("--oci", "--no-oci", "--no-compat")]
os.execv((prefix / "apptainer").resolve(), ["apptainer", *kept])
