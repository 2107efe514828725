"""Lets a script that was written for GPUs run on the CPU."""
