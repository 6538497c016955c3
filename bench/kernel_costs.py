"""Prints the microseconds of a system call, of waking a process, and of touching a fresh page."""

import mmap
import os
import time

REPEATS = 2000


def call_kernel() -> float:
    start = time.perf_counter()
    for _ in range(REPEATS):
        os.getppid()
    return (time.perf_counter() - start) / REPEATS


def wake_process() -> float:
    question_out, question_in = os.pipe()
    answer_out, answer_in = os.pipe()
    if os.fork() == 0:
        for _ in range(REPEATS):
            os.write(answer_in, os.read(question_out, 1))
        os._exit(0)
    start = time.perf_counter()
    for _ in range(REPEATS):
        os.write(question_in, b"?")
        os.read(answer_out, 1)
    taken = time.perf_counter() - start
    os.wait()
    return taken / (2 * REPEATS)


def touch_page() -> float:
    file = os.memfd_create("pages")
    os.ftruncate(file, REPEATS * mmap.PAGESIZE)
    memory = mmap.mmap(file, 0)
    start = time.perf_counter()
    for page in range(REPEATS):
        memory[page * mmap.PAGESIZE] = 1
    return (time.perf_counter() - start) / REPEATS


print(*(1e6 * measure() for measure in (call_kernel, wake_process, touch_page)))
