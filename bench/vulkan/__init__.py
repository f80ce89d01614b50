"""What the Vulkan suite measures, and its peers."""
