"""A stand-in for NCCL's network plugin, with libraries of its own, and a way to make the real NCCL open it."""

from pathlib import Path

from tools import deps
from tools.tiny_libraries import library

PLUGIN_SOURCE = """
#include <stdio.h>
const char* fabric_name(void);
/* NCCL calls the functions only on a GPU. */
struct { const char* name; void* functions[20]; } ncclNetPlugin_v8 = {"Stand-in"};
__attribute__((constructor)) static void tell(void) { printf("plugin on %s\\n", fabric_name()); fflush(stdout); }
"""


def open_real_nccl(name: str = "") -> str:
    """Python code. NCCL opens its plugin when it makes an id, which needs no GPU."""
    name = name or f"{deps.site_nccl()}/lib/libnccl.so.2"
    return (
        "import ctypes, os; os.environ['NCCL_SOCKET_IFNAME'] = 'lo'; "
        f"ctypes.CDLL('{name}').ncclGetUniqueId(ctypes.create_string_buffer(128))"
    )


def fabric_library(directory: Path, name: str, *needs: Path) -> Path:
    source = f'const char* fabric_name(void) {{ return "{name}"; }}\n'
    return library(directory / "libfabric.so.1", source=source, needs=needs)


def net_plugin(prefix: Path, source: str = "") -> dict[str, object]:
    """The keys of a profile. The plugin finds libfabric by its RUNPATH, which finds libcxi by LD_LIBRARY_PATH."""
    cxi = library(prefix / "cxi/libcxi.so.1", source=source)
    fabric = fabric_library(prefix / "fabric", "the site's fabric", cxi)
    library(prefix / "ofi/lib/libnccl-net-ofi.so", source=PLUGIN_SOURCE, needs=[fabric], runpath=str(fabric.parent))
    return {"nccl_net": {"plugin": prefix / "ofi"}, "env": {"append": {"LD_LIBRARY_PATH": cxi.parent}}}


def plugin_that_opens(path: Path, *names: str, source: str = "") -> Path:
    """Like aws-ofi-nccl, it opens libraries that it does not link. It prints what each one's `whose` returns."""
    calls = "".join(f'try_to_open("{name}");' for name in names)
    source += f"""
#include <dlfcn.h>
#include <stdio.h>
struct {{ const char* name; void* functions[20]; }} ncclNetPlugin_v8 = {{"Stand-in"}};
static void try_to_open(const char* name) {{
    void* opened = dlopen(name, RTLD_NOW);
    puts(opened ? ((const char* (*)(void))dlsym(opened, "whose"))() : "nobody's");
    fflush(stdout);
}}
__attribute__((constructor)) static void start(void) {{ {calls} }}
"""
    return library(path, source=source)


def library_of(whose: str, path: Path, *needs: Path) -> Path:
    source = f'const char* whose(void) {{ return "{whose}"; }}\n'
    return library(path, source=source, needs=needs, runpath=":".join(str(need.parent) for need in needs))
