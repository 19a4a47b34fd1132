"""Host versions of the calls to AMD's libraries, but for the few that native/matrix.h names.

They run in a helper process, on a NumPy and a SciPy of their own (packages.py), and compute in
double precision. They stand in for AMD's libraries, and say nothing about them.

- server.py answers native/libraries.c, and reaches the caller's memory through caller.py.
- signatures.py makes a Python function into a C entry point, with the arrays of arrays.py.
- blas.py, solvers.py, fft.py and convolution.py have those functions.
"""
