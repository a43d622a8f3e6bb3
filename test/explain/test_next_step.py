"""The user's own line, and a next step that names the file, module or time."""

import shlex
import subprocess

import pytest

OUT_OF_TIME = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO TIME LIMIT ***"


def traceback(exception, source="run()", own="/p/data.py"):
    return [
        "Traceback (most recent call last):",
        '  File "/p/train.py", line 88, in <module>',
        "    main()",
        f'  File "{own}", line 17, in load',
        f"    {source}",
        exception,
    ]


def first(explain, lines):
    return explain("\n".join(lines))["findings"][0]


@pytest.mark.parametrize(
    ("code", "line", "quote"),
    [
        ("import json\njson.loads('{')", 2, "json.decoder.JSONDecodeError"),
        ("class BadSplit(Exception): pass\n\nraise BadSplit('dev')", 3, "BadSplit: dev"),
        ("try:\n    {}['a']\nexcept KeyError as e:\n    raise ValueError('no column') from e", 4, "no column"),
        ("import multiprocessing\ndef f(n):\n    return 1 / n\nmultiprocessing.Pool(1).map(f, [0])", 3, "by zero"),
        ("x = 1\nprint(, x)", 2, "SyntaxError"),
    ],
    ids=["in a library", "a class of its own", "chained", "in a worker", "syntax"],
)
def test_a_real_exception_is_quoted_with_the_users_own_line(explain, scratch, code, line, quote):
    (scratch / "train.py").write_text(code)
    found = explain(subprocess.run(["python3", scratch / "train.py"], capture_output=True).stderr)["findings"]
    assert (found[0]["blame"], found[0]["source_file"], found[0]["source_line"]) == (
        "program",
        str(scratch / "train.py"),
        line,
    )
    assert quote in found[0]["line"]
    assert f"train.py:{line}" in found[0]["message"]


def test_each_rank_has_its_own_traceback(explain):
    dying = [f"[rank1]: {line}" for line in traceback("KeyError: 1", own="/p/one.py")]
    victim = [f"[rank0]: {line}" for line in traceback("RuntimeError: Connection reset by peer", own="/p/zero.py")]
    found = first(explain, [line for pair in zip(dying, victim, strict=True) for line in pair])
    assert (found["rank"], found["source_file"]) == (1, "/p/one.py")


def test_the_final_exception_is_quoted_beside_an_earlier_cause(explain):
    lines = [*traceback("RuntimeError: CUDA out of memory."), *traceback("FileNotFoundError: no model.pt")]
    assert [found["line"] for found in explain("\n".join(lines))["findings"]] == [lines[5], lines[11]]


MISSING = "FileNotFoundError: [Errno 2] No such file or directory: "
SCRIPT = "/var/spool/slurmd/job7/slurm_script: line 9: "


@pytest.mark.parametrize(
    ("lines", "problem", "step"),
    [
        (traceback(MISSING + "'data/a.csv'", "open(name)"), "missing-file", "`ls -ld data/a.csv`"),
        (traceback(MISSING + "'out/b/a.png'", 'open(name, "wb")'), "missing-directory", "`mkdir -p out/b`"),
        (traceback("RuntimeError: Parent directory -x does not exist."), "missing-directory", "`mkdir -p ./-x`"),
        (traceback(MISSING + "'~/a.csv'"), "missing-file", "$HOME"),
        ([SCRIPT + "/var/spool/slurmd/job7/a.sh: No such file or directory"], "missing-file", "$SLURM_SUBMIT_DIR"),
        (traceback("ModuleNotFoundError: No module named 'cv2'"), "python-package", "pip install opencv-python`"),
        (traceback("ModuleNotFoundError: No module named 'torch'"), "python-package", "gpuenv suggest torch"),
        (traceback("ModuleNotFoundError: No module named 'torch._six'"), "python-package", "version of torch"),
        (traceback("ModuleNotFoundError: No module named 'src.data'"), "own-import", "PYTHONPATH"),
        ([SCRIPT + "./run.sh: Permission denied"], "not-executable", "`chmod +x ./run.sh`"),
        ([SCRIPT + "gmx: command not found"], "command-not-found", "`command -v gmx`"),
        ([SCRIPT + "--lr=0.1: command not found"], "broken-line", "backslash"),
        (["srun: error: n1: task 0: Exited with exit code 126"], "failed", "chmod +x"),
        (["srun: error: n1: task 0: Exited with exit code 127"], "failed", "not found"),
        (traceback("OSError: [Errno 98] Address already in use"), "port-in-use", "SLURM_JOB_ID"),
    ],
)
def test_the_next_step_names_the_thing(explain, lines, problem, step):
    found = first(explain, lines)
    assert found["id"] == problem
    assert step in found["fix"]


def test_a_path_from_the_log_is_one_word_in_a_command(explain):
    fix = first(explain, traceback(MISSING + "'my $(id); runs/a.pt'", "torch.save(model, name)"))["fix"]
    assert shlex.split(fix.split("`")[1]) == ["mkdir", "-p", "my $(id); runs"]
    assert "'my $(id); runs'" in fix


def bar(label, done, total, times):
    return f"\r{label}: {100 * done // total}%|##  | {done}/{total} [{times}, 9.1s/it]"


@pytest.mark.parametrize(
    ("bars", "time"),
    [
        ([bar("train", 40, 100, "4:00:00<6:00:00")], "13:00:00"),
        ([bar("train", 40, 100, "20:00<30:00"), bar("test", 3, 9, "00:03<00:06")], "1:10:00"),
        ([bar("Epoch 3/50", 5, 10, "05:00<05:00")], "11:00:00"),
        ([bar("Epoch 3", 5, 10, "05:00<05:00")], None),
        ([bar("train", 10, 10, "10:00<00:00"), bar("train", 5, 10, "05:00<05:00")], None),
        ([bar("load", 3, 3, "00:09<00:00")], None),
        ([bar("train", 0, 100, "00:00<?")], None),
    ],
    ids=["one bar", "nested", "epochs", "unknown number of epochs", "repeated", "finished", "not begun"],
)
def test_the_progress_bar_gives_a_time_limit_only_if_it_covers_the_work(explain, bars, time):
    found = first(explain, ["".join(bars) + OUT_OF_TIME])
    assert found["id"] == "time-limit"
    assert (f"--time={time}," in found["fix"]) if time else ("--time=" not in found["fix"])
