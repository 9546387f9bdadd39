"""Prints its own traceback as JSON, the innermost frame first, and waits on that same line until stdin closes."""
import json
import os
import sys
import threading
import traceback


def report():
    frames = traceback.extract_stack(sys._getframe(1))
    print(json.dumps([{"File": f.filename, "Line": f.lineno, "Function": f.name} for f in reversed(frames)]), flush=True)
    return 0


def wait_é():
    os.read(report(), 1)


def batches():
    yield wait_é()


class Model:
    def __call__(self):
        return sorted([1], key=lambda _: [batch for batch in batches()])


# A jump of many lines, a call over several, and a name of four bytes a character.
exec(compile("def 訓練(model):\n" + "\n" * 700 + "    for _ in range(2):\n        return max(0,\n len(model()),\n 0)", "🐍.py", "exec"))
for _ in range(3):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
訓練(Model())
