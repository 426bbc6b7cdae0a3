"""For programs written for PyTorch: its forms of some functions, and `import torch`."""
