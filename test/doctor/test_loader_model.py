"""The model of ld.so agrees with ld.so, on random graphs of libraries."""

import collections
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from test.support import for_another_processor, output_of
from tools.files import BUILD, write
from tools.tiny_libraries import library

GRAPHS = 300
NAMES = range(6)
DIRECTORIES = ["a", "b", "c", "deep/d"]


class Parts:
    """Compiled once, so that each library of a graph costs only a link."""

    def __init__(self, directory):
        self.directory = directory
        for n in NAMES:
            self.compile(f"defines{n}", f"void f{n}(void) {{}}")
            self.compile(f"uses{n}", f"void f{n}(void); __attribute__((used)) static void (*use)(void) = f{n};")
            for version in (None, "V1", "V2"):
                library(directory / f"{version}/libg{n}.so", [f"f{n}"], version=version)
        self.compile("empty", "")
        for version in ("V1", "V2"):
            write(directory / f"{version}.map", f"{version} {{ global: *; }};")
        real = Path(__file__).with_name("loader_real.c")
        for name, flags in {
            "plain": [],
            "rpath": ["-Wl,--disable-new-dtags,-rpath,$ORIGIN/c"],
            "runpath": ["-Wl,-rpath,$ORIGIN/c"],
        }.items():
            subprocess.run(["cc", real, *flags, "-o", directory / name], check=True)

    def compile(self, name, source):
        subprocess.run(
            ["cc", "-c", "-fPIC", "-xc", "-", "-o", self.directory / f"{name}.o"], input=source, text=True, check=True
        )


def search_path(chance, root, home):
    up = "/.." * (home.count("/") + 1)
    spellings = [f"{root}/{{}}", f"$ORIGIN{up}/{{}}", f"${{{{ORIGIN}}}}{up}/{{}}"]
    entries = [
        chance.choice(spellings).format(directory) for directory in chance.sample(DIRECTORIES, chance.randint(1, 4))
    ]
    return ":".join([*entries, *(["$ORIGIN"] if chance.random() < 0.3 else [])])


def link(chance, parts, root, home, n, versions):
    file = root / home / f"libg{n}.so"
    command = ["ld", "-shared", "-o", file, parts.directory / "empty.o"]
    command += ["-soname", file.name] if chance.random() < 0.9 else []
    command += [parts.directory / f"defines{n}.o"] if chance.random() < 0.93 else []
    version = versions[n] if chance.random() < 0.93 else chance.choice(["V1", "V2"])
    command += ["--version-script", parts.directory / f"{version}.map"] if version else []
    for other in chance.sample([m for m in NAMES if m != n], chance.randint(0, 2)):
        command += [parts.directory / f"{versions[other]}/libg{other}.so"] if chance.random() < 0.95 else []
        command += [parts.directory / f"uses{other}.o"] if chance.random() < 0.7 else []
    tags = chance.choice(["--disable-new-dtags", "--disable-new-dtags", "--enable-new-dtags", None])
    subprocess.run([*command, *([tags, "-rpath", search_path(chance, root, home)] if tags else [])], check=True)


def build_graph(chance, parts, root):
    versions = {n: chance.choice([None, "V1"]) for n in NAMES}
    for directory in DIRECTORIES:
        (root / directory).mkdir(parents=True)
    for n in NAMES:
        first, *others = chance.sample(DIRECTORIES, chance.randint(2, 4))
        link(chance, parts, root, first, n, versions)
        original = root / first / f"libg{n}.so"
        for directory in others:
            file = root / directory / original.name
            kind = chance.choices(["own", "link", "dangling", "circle", "foreign", "text"], [12, 4, 1, 1, 1, 0.3])[0]
            if kind == "own":
                link(chance, parts, root, directory, n, versions)
            elif kind in ("link", "dangling", "circle"):
                file.symlink_to({"link": original, "dangling": "absent", "circle": file.name}[kind])
            else:
                file.write_bytes(
                    for_another_processor(original.read_bytes()) if kind == "foreign" else b"INPUT(x)\n" * 200
                )


def outcomes(chance, parts, root):
    """What the loader and the model print for one way of using a graph."""
    program = shutil.copy(parts.directory / chance.choice(["plain", "rpath", "runpath"]), root / "program")
    files = sorted(file for file in root.rglob("libg*") if file.is_file())
    arguments = []
    for file in chance.sample(files, chance.randint(1, 3)):
        arguments += [str(file) if chance.random() < 0.8 else file.name, chance.choice(["global", "local"])]
    variables = {
        "LD_LIBRARY_PATH": ":".join(
            f"{root}/{directory}" for directory in chance.sample(DIRECTORIES, chance.randint(0, 3))
        )
    }
    if chance.random() < 0.15:
        variables["LD_PRELOAD"] = str(parts.directory / f"V1/libg{chance.choice(NAMES)}.so")
    real = subprocess.run([program, *arguments], env=variables, capture_output=True, text=True)
    for_model = {f"MODEL_{name}": value for name, value in variables.items()}
    model = subprocess.run(
        [BUILD / "libexec/gpuenv/loader_model", program, *arguments],
        env=for_model,
        capture_output=True,
        text=True,
        check=True,
    )
    return real.stdout, [line for line in model.stdout.splitlines() if "/libg" in line or line.startswith("failed")]


def test_the_model_loads_the_same_files_in_the_same_order_and_fails_for_the_same_cause(tmp_path):
    parts = Parts(tmp_path)
    seen = collections.Counter()
    for seed in range(GRAPHS):
        chance = random.Random(seed)
        build_graph(chance, parts, tmp_path / str(seed))
        for _ in range(4):
            real, model = outcomes(chance, parts, tmp_path / str(seed))
            if real.startswith("failed"):
                wanted = (re.search(r"(?<=version `)V\d|(?<=symbol: )f\d", real) or re.search(r"libg\d\.so", real))[0]
                assert any(line.startswith("failed") and line.endswith(wanted) for line in model), (seed, real, model)
                seen[wanted[0]] += 1
            else:
                assert model == [line for line in real.splitlines() if "/libg" in line], seed
                seen["loaded"] += 1
    assert min(seen[outcome] for outcome in ("loaded", "V", "f", "l")) >= 20, seen


@pytest.mark.parametrize("layout", ["new", "compat"])
def test_the_model_finds_what_the_loader_finds_through_its_cache(scratch, with_directories, layout):
    first, second = (library(scratch / directory / "libcached.so.1") for directory in ("first", "second"))
    conf = write(scratch / "etc/ld.so.conf", f"{first.parent}\n{second.parent}\n")
    output_of("/sbin/ldconfig", "-X", "-c", layout, "-f", conf, "-C", conf.with_suffix(".cache"))
    program, model = scratch / "program", BUILD / "libexec/gpuenv/loader_model"
    subprocess.run(["cc", Path(__file__).with_name("loader_real.c"), "-o", program], check=True)

    def lines_of_both():
        for command in ([program], [model, program]):
            text = output_of(*with_directories({"/etc": conf.parent}), *command, first.name, "local")
            yield [line.split(":")[0] for line in text.splitlines() if first.name in line]

    assert list(lines_of_both()) == [[str(first)]] * 2
    first.unlink()
    assert list(lines_of_both()) == [[f"failed {first.name}"]] * 2
