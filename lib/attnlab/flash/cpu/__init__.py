"""The Numba path. The algorithm is in `forward_kernel`, `backward_kernel` and `tiles`: read those first.

These modules import each other by relative names, so that `cpu_float64` can load them a second time.
"""
