"""Calling, hooking and interpreting the user's model."""
