"""The exceptions that modules raise and catch, with Salt's ancestry."""

from __future__ import annotations

from typing import Any


class SaltException(Exception):
    def __init__(self, message: object = "") -> None:
        self.message = self.strerror = message.decode() if isinstance(message, bytes) else str(message)
        super().__init__(self.message)


class CommandExecutionError(SaltException):
    def __init__(self, message: object = "", info: Any = None) -> None:
        self.error, self.info = str(message), info
        rest = {key: info[key] for key in info if key != "changes"} if isinstance(info, dict) else info
        self.strerror_without_changes = self._with(rest)
        super().__init__(self._with(info))

    def _with(self, info: object) -> str:
        if not info:
            return self.error
        stop = "" if self.error.endswith((".", "?", "!")) else "."
        return "\n".join([f"{self.error}{stop} Additional info follows:", "", *_outline(info, "")])


def _outline(value: object, indent: str) -> list[str]:
    """The lines that the nested outputter would show."""
    lines = []
    if isinstance(value, dict):
        if indent:
            lines.append(f"{indent}----------")
        for key in sorted(value, key=str):
            lines += [f"{indent}{key}:", *_outline(value[key], indent + "    ")]
    elif isinstance(value, (list, tuple)):
        for item in value:
            nests = isinstance(item, (dict, list, tuple))
            lines += [f"{indent}|_", *_outline(item, indent + "  ")] if nests else [f"{indent}- {item}"]
    else:
        lines = [indent + line for line in str(value).splitlines()]
    return lines


class SaltRenderError(SaltException):
    def __init__(self, message: object = "", line_num: int | None = None, *args: Any, **kwargs: Any) -> None:
        self.error, self.line_num = message, line_num
        super().__init__(f"{message}; line {line_num}" if line_num else message)


class SaltSystemExit(SystemExit):
    def __init__(self, code: int = 0, msg: str | None = None) -> None:
        super().__init__(msg or code)


class SaltInvocationError(SaltException, TypeError): ...


class ArgumentValueError(CommandExecutionError): ...


class CheckError(CommandExecutionError): ...


class InvalidConfigError(CommandExecutionError): ...


class InvalidEntityError(CommandExecutionError): ...


class AuthenticationError(SaltException): ...


class AuthorizationError(SaltException): ...


class CommandNotFoundError(SaltException): ...


class FileLockError(SaltException): ...


class LoaderError(SaltException): ...


class MinionError(SaltException): ...


class NotImplemented(SaltException): ...


class PkgParseError(SaltException): ...


class SaltCacheError(SaltException): ...


class SaltClientError(SaltException): ...


class SaltClientTimeout(SaltException): ...


class SaltConfigurationError(SaltException): ...


class SaltMasterError(SaltException): ...


class SaltNoMinionsFound(SaltException): ...


class SaltReqTimeoutError(SaltException): ...


class SaltRunnerError(SaltException): ...


class SaltValidationError(SaltException): ...


class TemplateError(SaltException): ...


class TimedProcTimeoutError(SaltException): ...


class TimeoutError(SaltException): ...


class SaltCloudException(SaltException): ...


class SaltCloudConfigError(SaltCloudException): ...


class SaltCloudExecutionFailure(SaltCloudException): ...


class SaltCloudExecutionTimeout(SaltCloudException): ...


class SaltCloudNotFound(SaltCloudException): ...


class SaltCloudSystemExit(SaltCloudException): ...


def get_error_message(error: BaseException) -> Any:
    return error.args[0] if error.args else ""
