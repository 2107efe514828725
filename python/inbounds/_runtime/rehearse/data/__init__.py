"""Passes all of the script's data through its checks, in as few steps as will do."""
