"""Which of a log's errors gets the blame. test/unit/first_cause_test.cpp has the table of cases."""

OOM = "torch.OutOfMemoryError: CUDA out of memory."
RESET = "[rank1]: RuntimeError: Connection reset by peer"


def test_the_cause_is_the_only_error_and_a_thousand_victims_are_one_note(explain):
    cause, victims = explain("\n".join([*[RESET] * 500, OOM, *[RESET] * 500]))["findings"]
    assert (cause["id"], cause["severity"], cause["line_number"]) == ("gpu-memory", "error", 501)
    assert (victims["severity"], victims["count"]) == ("note", 1000)
