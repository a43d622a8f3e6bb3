"""doctor's model of the preload library agrees with the preload library, on random graphs of libraries."""

import collections
import functools
import random
import shutil
import subprocess
from pathlib import Path

from tools.files import BUILD
from tools.tiny_libraries import NEW_NCCL, OLD_NCCL, library, nccl

GRAPHS = 800
PACKAGES = "venv/site-packages"
DIRECTORIES = {
    "package": f"{PACKAGES}/package",
    "wheel": f"{PACKAGES}/nvidia/wheel/lib",
    "prefix": "venv/lib",
    "job": "job",
    "toolkit": "toolkit",
    "site": "site",
}
NCCL, CUBLAS, CUBLAS_LT, MIDDLE = "libnccl.so.2", "libcublas.so.12", "libcublasLt.so.12", "libmiddle.so"
SEARCH_PATHS = [
    {},
    *({kind: places} for kind in ("rpath", "runpath") for places in ("wheel", "prefix wheel", "package")),
]
NCCL_BUILDS = {
    "new": {"defines": NEW_NCCL},
    "old": {"defines": OLD_NCCL},
    "newer": {"banner": "2.27.3+cuda12.9"},
    "for CUDA 13": {"banner": "2.27.7+cuda13.0"},
    "unloadable": {"needs": ["libabsent.so"]},
}


class Graphs:
    """Each graph is made in the same place, so that a library is compiled once for them all."""

    def __init__(self, base):
        self.root, self.parts = base / "graph", base / "parts"
        self.places = {name: self.root / path for name, path in DIRECTORIES.items()}
        self.compiled = functools.cache(self.compile)
        source = Path(__file__).with_name("loader_real.c")
        self.programs = [base / "plain", base / "with-rpath"]
        for program, flags in zip(
            self.programs, [[], [f"-Wl,--disable-new-dtags,-rpath,{self.places['prefix']}"]], strict=True
        ):
            subprocess.run(["cc", source, *flags, "-o", program], check=True)

    def compile(self, name, needs, uses, search):
        directory = self.parts / str(self.compiled.cache_info().misses)
        if name == NCCL:
            return nccl(directory, **NCCL_BUILDS[search])
        paths = {
            kind: ":".join(str(self.places[place]) for place in places.split())
            for kind, places in SEARCH_PATHS[search].items()
        }
        return library(directory / name, needs=needs, uses=uses, **paths)

    def put(self, place, name, search, needs=(), uses=()):
        shutil.copy(self.compiled(name, needs, uses, search), self.places[place] / name)

    def make(self, chance):
        """Returns the files that the program opens, and its environment under a profile."""
        shutil.rmtree(self.root, ignore_errors=True)
        for place in self.places.values():
            place.mkdir(parents=True)

        def search():
            return chance.randrange(len(SEARCH_PATHS))

        for place, share in {"wheel": 0.8, "prefix": 0.3, "job": 0.4, "toolkit": 0.3, "site": 1}.items():
            if chance.random() < share:
                self.put(
                    place,
                    NCCL,
                    chance.choices(list(NCCL_BUILDS), [4, 3, 3, 1, 1 if place in ("site", "job") else 0])[0],
                )
        for place, share in {"wheel": 0.8, "prefix": 0.3, "job": 0.2, "toolkit": 0.9}.items():
            if chance.random() < share:
                self.put(place, CUBLAS, search(), needs=(CUBLAS_LT,))
                self.put(place, CUBLAS_LT, 0)
        self.put(chance.choice(["package", "wheel", "job"]), MIDDLE, search(), needs=(chance.choice([NCCL, CUBLAS]),))
        # MIDDLE comes last: the preload library goes depth first, so MIDDLE would otherwise choose a copy for both.
        needs = chance.choice([(NCCL,), (CUBLAS,), (CUBLAS, NCCL), (MIDDLE,), (CUBLAS, MIDDLE), (NCCL, MIDDLE)])
        uses = tuple(chance.choice([OLD_NCCL, NEW_NCCL])) if NCCL in needs else ()
        self.put("package", "libuser.so", search(), needs, uses)
        (self.places["site"] / "libnccl.so").symlink_to(NCCL)

        opened = [self.places["package"] / "libuser.so"]
        by_hand = [NCCL, "libnccl.so", CUBLAS, *(file for file in self.root.rglob(NCCL))]
        if chance.random() < 0.4:
            opened.insert(chance.randrange(2), chance.choice(sorted(by_hand, key=str)))
        self.put("package", "libfirst.so", 0)  # An import always starts inside its package.
        return [self.places["package"] / "libfirst.so", *opened], self.environment(chance)

    def environment(self, chance):
        added = [self.places[place] for place in chance.choice([["site", "toolkit"], ["site"], ["toolkit"]])]
        own = [self.places["job"]] if chance.random() < 0.5 else []
        is_inherited = own and chance.random() < 0.4
        variables = {
            "LD_PRELOAD": BUILD / "lib/gpuenv/libgpuenv_shadow.so",
            "LD_LIBRARY_PATH": ":".join(map(str, chance.choice([own + added, added + own]))),
            "GPUENV_LIBRARY_PATH": ":".join(map(str, added)),
            "GPUENV_NCCL": self.places["site"] / NCCL if self.places["site"] in added else "",
            "GPUENV_INHERITED_NCCL": self.places["job"] / NCCL if is_inherited else "",
            "GPUENV_CHOSEN_BY": chance.choice(["name", "default"]),
            "PACKAGES": self.root / PACKAGES,
        }
        return {name: str(value) for name, value in variables.items()}

    def loaded_by(self, command, variables):
        """The graph's files that a command lists, or None if it says that loading failed."""
        lines = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout.splitlines()
        if lines[0].startswith("failed"):
            return None
        return {Path(line).resolve().relative_to(self.root) for line in lines if line.startswith(str(self.root))}


def test_the_model_loads_the_same_files_as_the_preload_library(tmp_path):
    graphs = Graphs(tmp_path)
    seen = collections.Counter()
    for seed in range(GRAPHS):
        chance = random.Random(seed)
        opened, variables = graphs.make(chance)
        command = [chance.choice(graphs.programs), *(word for file in opened for word in (file, "local"))]
        real = graphs.loaded_by(command, variables)
        for_model = {f"MODEL_{name}": value for name, value in variables.items()}
        model = graphs.loaded_by([BUILD / "libexec/gpuenv/loader_model", *command], for_model)
        assert model == real, (seed, command, variables)
        seen["changed"] += real != graphs.loaded_by(command, variables | {"LD_PRELOAD": ""})
        seen.update(str(file) for file in real or ["failed"])
    outcomes = [f"{DIRECTORIES[place]}/{name}" for place in ("wheel", "prefix", "job") for name in (NCCL, CUBLAS)]
    assert (
        min(seen[outcome] for outcome in [*outcomes, f"site/{NCCL}", f"toolkit/{CUBLAS}", "changed", "failed"]) >= 10
    ), seen
