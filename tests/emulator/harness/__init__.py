"""Assemble kernels, and run them on the emulator in a child process."""
