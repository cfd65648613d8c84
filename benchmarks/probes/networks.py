"""Run a postil command, and print the seconds that it spent running ONNX graphs."""

import time

from postil.cli import main
from postil.pipeline.onnx_session import onnxruntime

seconds = []
run_session = onnxruntime.InferenceSession.run


def time_session(*arguments):
    start_time = time.perf_counter()
    outputs = run_session(*arguments)
    seconds.append(time.perf_counter() - start_time)
    return outputs


if __name__ == "__main__":
    onnxruntime.InferenceSession.run = time_session
    try:
        main()
    finally:
        print(sum(seconds))
