"""The execution modules that custom code imports directly."""
