"""Call functions of the library in argv[1] for device.py: the emulator may end its process."""

import ctypes
import pickle
import resource
import sys


def as_argument(value):
    if isinstance(value, bytearray):
        return (ctypes.c_char * len(value)).from_buffer(value)
    # On x86-64, an integer of any width is passed as a 64-bit one is.
    return ctypes.c_int64(value) if isinstance(value, int) else value


def serve(library, requests, replies):
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        function = library[name]
        function.restype = ctypes.c_uint64
        result = function(*map(as_argument, arguments))
        pickle.dump((result, [it for it in arguments if isinstance(it, bytearray)]), replies)
        replies.flush()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    serve(ctypes.CDLL(sys.argv[1]), sys.stdin.buffer, sys.stdout.buffer)
