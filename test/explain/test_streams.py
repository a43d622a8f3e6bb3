"""A job's output and its errors are often in two files."""

import gzip
import json

import pytest

from tools.files import write

STEPS = "".join(f"epoch {n} loss 0.{n}\n" for n in range(1, 20))
FOOTER = "JOB STATISTICS\nJob ID: 7\nState: {}\nNodes: 1\n"


def explained(host, file):
    return json.loads(host.cli("explain", "--json", file).stdout)


@pytest.mark.parametrize(
    ("output", "errors"),
    [
        ("x.out", "x.err"),
        ("x.o123", "x.e123"),
        ("x.log", "x.err"),
        ("x.stdout", "x.stderr"),
        ("output_12.txt", "error_12.txt"),
        ("output_12.out", "error_12.err"),
        ("run_output.txt", "run_error_log.txt"),
        ("run_12.log", "run_12_error.log"),
        ("out/x.log", "err/x.log"),
        ("out/x.out", "err/x.err"),
        ("slurm_out/x.out", "slurm_err/x.err"),
        ("logs/x.out", "errors/x.err"),
        ("output.out", "errors.err"),
        ("output2.out", "errors2.err"),
        ("res_418.txt", "err_418.txt"),
        ("train_resnet50_731942.out", "slurm-731942.err"),
        ("fit-731942_3.out", "messages-731942_3.err"),
        ("out/fit731942.log", "err/job731942.err"),
    ],
)
def test_either_file_stands_for_both(host, scratch, output, errors):
    files = [str(write(scratch / output, "loading\n")), str(write(scratch / errors, "KeyError: 'label'\n"))]
    for file in files:
        report = explained(host, file)
        assert (report["files"], report["findings"][0]["file"]) == (files, files[1])


@pytest.mark.parametrize(
    "names",
    [
        ["x.o123", "x.e124"],
        ["run_1.log", "run_12_error.log"],
        ["layout.txt", "layerr.txt"],
        ["out.txt", "err.txt", "error.txt"],
        ["fit_731942_3.out", "err_731942_4.err"],
        ["fit_3_731942.out", "err_4_731942.err"],
        ["fit_731942.out", "err_1731942.err"],
        ["fit_731942.out", "errors_731942.csv"],
        ["fit_12345.out", "plot_12345.out", "plot_12345.err"],
        ["fit_20250314.out", "plot_20250314.err"],
        ["fit_50000.out", "plot_50000.err"],
        ["fit_16384.out", "plot_16384.err"],
        ["fit.out", "errors.err"],
        ["fit_out/x.out", "plot_err/x.err"],
    ],
)
def test_another_jobs_file_or_one_of_two_is_not_read(host, scratch, names):
    files = [str(write(scratch / name, "loading\n")) for name in names]
    assert explained(host, files[0])["files"] == files[:1]


def test_a_file_beside_it_that_is_no_text_is_not_read(host, scratch):
    (scratch / "x.out").write_bytes(gzip.compress(STEPS.encode(), mtime=0))
    assert explained(host, write(scratch / "x.err", "loading\n"))["blame"] == "none"


@pytest.mark.parametrize(
    ("output", "errors", "cause"),
    [
        (STEPS, "slurm_script: line 3: nvidia-smi: command not found", None),
        (STEPS, "ERROR: Unable to locate a modulefile for 'cuda'", None),
        ("start\ndone\n", "slurm_script: line 3: python: command not found", "command-not-found"),
        (
            STEPS + "Done\n",
            'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1',
            "python-exception",
        ),
        (FOOTER.format("FAILED (exit code 1)"), "ERROR: there is no checkpoint", "unknown-error"),
        (STEPS + FOOTER.format("TIMEOUT (exit code 0)"), "", "time-limit"),
        (STEPS + FOOTER.format("COMPLETED (exit code 0)"), "Could not find a font", None),
    ],
)
def test_the_two_files_tell_one_story(host, scratch, output, errors, cause):
    write(scratch / "x.err", errors)
    findings = explained(host, write(scratch / "x.out", output))["findings"]
    assert [found["id"] for found in findings if found["severity"] == "error"] == ([cause] if cause else [])
