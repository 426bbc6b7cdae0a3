"""NVIDIA GPUs. CuPy supplies memory, launches and libraries; the fused kernels are our own."""
