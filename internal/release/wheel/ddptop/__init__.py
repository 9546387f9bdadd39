"""A terminal monitor for PyTorch DDP training. This package only starts the program: python -m ddptop."""
