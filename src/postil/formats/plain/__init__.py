"""Running text and token lists."""
