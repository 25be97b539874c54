"""Community detection and its significance."""
