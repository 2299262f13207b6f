from botorch_risk.core.runs import UNKNOWN, Run
from botorch_risk.report.causes import causes_of


def traceback(line, raised, inner=1):
    return (
        "Traceback (most recent call last):\n"
        f'  File "/home/me/train.py", line {line}, in train\n    model(x)\n'
        f'  File "/env/site-packages/torch/nn.py", line {inner}, in forward\n    go()\n'
        f"{raised}\n"
    )


def grouped(*errors):
    runs = [Run.of(UNKNOWN, status="failed", error=error) for error in errors]
    return {c.name: (len(c.runs), len(c.messages)) for c in causes_of(runs)}


def test_one_type_at_one_line_of_the_users_is_one_cause():
    memory = [
        traceback(7, f"torch.OutOfMemoryError: Tried {n} MiB\nSee the docs.", inner=n)
        for n in range(4)
    ]
    chained = f"{traceback(7, 'KeyError: 1')}\nThen:\n\n{traceback(7, 'ValueError')}"
    assert grouped(chained, traceback(9, "ValueError: a"), *memory) == {
        "torch.OutOfMemoryError in train (train.py, line 7)": (4, 4),
        "ValueError in train (train.py, line 7)": (1, 1),
        "ValueError in train (train.py, line 9)": (1, 1),
    }


def test_without_a_traceback_the_type_or_the_words_decide():
    errors = ["Died after 3 s", "Died after 41.5 s", "OSError: a", "OSError: b", None]
    assert grouped(*errors) == {
        "Died after 3 s": (2, 2),
        "OSError": (2, 2),
        "No cause was recorded.": (1, 1),
    }
