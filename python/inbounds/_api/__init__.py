"""The public calls. Apart from the command itself, only they use the native module."""
