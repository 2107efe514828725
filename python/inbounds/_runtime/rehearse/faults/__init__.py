"""Checks each risky op, and lists every sample behind each fault."""
