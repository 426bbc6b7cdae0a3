"""A plug-in device. With this folder on the path, it is installed."""

from collections import Counter

import numpy as np
from oars.device.plugin import Device

SCRAMBLE = 0x5A  # so that whatever goes around `read` and `write` gets nonsense


class Toy(Device):
    def __init__(self, kind, index):
        super().__init__(kind, index)
        self.computed = Counter()

    @classmethod
    def count(cls):
        return 2

    def allocate(self, size):
        return bytearray(b"\xa5" * size)

    def write(self, memory, start, data):
        assert 0 <= start <= start + data.size <= len(memory)
        memory[start : start + data.size] = (data ^ SCRAMBLE).tobytes()

    def read(self, memory, start, size):
        assert 0 <= start <= start + size <= len(memory)
        return np.frombuffer(memory[start : start + size], np.uint8) ^ SCRAMBLE

    def compute(self, primitive, arrays, params):
        if primitive.name != "multiply" or arrays[0].dtype != np.float32:
            return None
        self.computed[primitive.name] += 1
        with np.errstate(all="ignore"):
            return self.upload(np.array(np.multiply(*map(np.asarray, arrays)), order="C"))
