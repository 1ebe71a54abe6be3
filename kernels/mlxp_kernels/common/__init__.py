"""Maths and data formats that the CPU and CUDA kernels share."""
