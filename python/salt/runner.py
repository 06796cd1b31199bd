from saltern_host.clients import RunnerClient

__all__ = ["RunnerClient"]
