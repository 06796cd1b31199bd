from __future__ import annotations

import base64
import hashlib
import hmac

from .stringutils import to_bytes


def md5_digest(instr: str | bytes) -> str:
    return hashlib.md5(to_bytes(instr)).hexdigest()


def sha1_digest(instr: str | bytes) -> str:
    return hashlib.sha1(to_bytes(instr)).hexdigest()


def sha256_digest(instr: str | bytes) -> str:
    return hashlib.sha256(to_bytes(instr)).hexdigest()


def sha512_digest(instr: str | bytes) -> str:
    return hashlib.sha512(to_bytes(instr)).hexdigest()


def base64_b64encode(instr: str | bytes) -> str:
    return base64.b64encode(to_bytes(instr)).decode()


def base64_b64decode(instr: str | bytes) -> str | bytes:
    decoded = base64.b64decode(instr)
    try:
        return decoded.decode()
    except UnicodeDecodeError:
        return decoded


def get_hash(path: str, form: str = "sha256", chunk_size: int = 65536) -> str:
    digest = hashlib.new(form)
    with open(path, "rb") as stream:
        while chunk := stream.read(chunk_size):
            digest.update(chunk)
    return digest.hexdigest()


def base64_encodestring(instr: str | bytes) -> str:
    return base64.encodebytes(to_bytes(instr)).decode()


base64_decodestring = base64_b64decode


def hmac_compute(string: str | bytes, shared_secret: str | bytes) -> str:
    return hmac.new(to_bytes(shared_secret), to_bytes(string), "sha256").hexdigest()
