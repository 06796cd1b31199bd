"""Runs custom modules for one worker. The worker decides what a name means; this side imports and calls."""
