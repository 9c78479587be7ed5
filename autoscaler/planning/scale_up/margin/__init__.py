"""Nodes beyond the tightest packing, for where the scheduler will really put the pods."""
