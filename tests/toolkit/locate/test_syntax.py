import ast
import gc
import threading

from rewriter.locate.syntax import parse


def test_another_thread_may_parse_while_the_collector_runs():
    def meanwhile(phase, _):
        if pending:
            (other := threading.Thread(target=ast.parse, args=[pending.pop()])).start()
            other.join()

    parse("")
    gc.collect()
    pending = ["x"]
    gc.callbacks.append(meanwhile)
    try:
        assert len(parse("x = [1]\n" * 5_000).body) == 5_000
    finally:
        gc.callbacks.remove(meanwhile)
