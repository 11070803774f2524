"""Compiling the hot loops with Numba, caching them, and what they need of the processor and of memory."""
