"""A C program finds the installed library, wherever the tree has been moved."""

from test.support import output
from tools.files import write


def test_through_pkg_config(host, scratch):
    script = f"cc {host.prefix}/share/gpuenv/examples/check.c $(pkg-config --cflags --libs gpuenv) -o {scratch}/check"
    output(host.run("sh", "-c", script, env={"PKG_CONFIG_PATH": host.prefix / "lib/pkgconfig"}))
    result = host.run(scratch / "check", env={"LD_LIBRARY_PATH": host.prefix / "lib", "CUDA_VISIBLE_DEVICES": ""})
    assert (result.returncode, result.stdout.strip()) == (3, "The GPUs were not checked.")


def test_through_cmake(host, scratch):
    lines = [
        "cmake_minimum_required(VERSION 3.20)",
        "project(user C)",
        "find_package(gpuenv 0.1 REQUIRED)",
        f"add_executable(check {host.prefix}/share/gpuenv/examples/check.c)",
        "target_link_libraries(check gpuenv::gpuenv)",
    ]
    write(scratch / "CMakeLists.txt", "\n".join(lines))
    output(host.run("cmake", "-S", scratch, "-B", scratch / "out", f"-DCMAKE_PREFIX_PATH={host.prefix}"))
    output(host.run("cmake", "--build", scratch / "out"))
    assert host.run(scratch / "out/check", env={"CUDA_VISIBLE_DEVICES": ""}).returncode == 3
