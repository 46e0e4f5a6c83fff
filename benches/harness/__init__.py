"""What the scripts in `benches/` share. Only the modules that run in a worker import PyTorch or tilewright."""
