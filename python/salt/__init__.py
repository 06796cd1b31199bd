"""The part of Salt's library that custom modules commonly import, on the standard library alone."""
