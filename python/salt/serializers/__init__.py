from salt.exceptions import SaltException, SaltRenderError


class DeserializationError(SaltRenderError, RuntimeError): ...


class SerializationError(SaltException, RuntimeError): ...
