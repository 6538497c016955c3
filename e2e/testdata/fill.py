"""Fills the given MiB of memory with numbered pages, and prints their CRC when asked by a file."""

import array
import os
import sys
import time
import zlib

chunks = []
for number in range(int(sys.argv[1])):
    chunks.append(bytearray(b"\xa5" * 4096) * 256)
    memoryview(chunks[-1]).cast("Q")[::512] = array.array(
        "Q", range(number * 256, number * 256 + 256)
    )
open("filled", "w").close()
while not os.path.exists("go"):
    time.sleep(0.1)
crc = 0
for chunk in chunks:
    crc = zlib.crc32(chunk, crc)
print(crc)
