"""What the adapters for JAX and PyTorch share. It imports neither."""
