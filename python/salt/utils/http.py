"""`query`, on urllib. An argument of Salt's that is not listed here raises `TypeError`."""

from __future__ import annotations

import base64
import json
import ssl
import urllib.error
import urllib.parse
import urllib.request
from http.client import HTTPException
from typing import Any, Mapping, Sequence

from saltern_host import data as context

from . import yaml


def _opener(
    url: str, opts: Mapping[str, Any], ca_bundle: str | None, verify: bool, cert: Any
) -> urllib.request.OpenerDirector:
    tls = ssl.create_default_context(cafile=ca_bundle)
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if cert:
        tls.load_cert_chain(*([cert] if isinstance(cert, str) else cert))
    proxies: dict[str, str] | None = None
    if urllib.parse.urlsplit(url).hostname in (opts.get("no_proxy") or ()):
        proxies = {}
    elif opts.get("proxy_host") and opts.get("proxy_port"):
        user, password = (
            urllib.parse.quote(str(opts.get(f"proxy_{it}") or ""), safe="") for it in ("username", "password")
        )
        login = f"{user}:{password}@" if user else ""
        proxies = dict.fromkeys(("http", "https"), f"http://{login}{opts['proxy_host']}:{opts['proxy_port']}")
    return urllib.request.build_opener(
        urllib.request.HTTPSHandler(context=tls), urllib.request.ProxyHandler(proxies)
    )


def _body(response: Any, decode_body: bool) -> str | bytes:
    raw: bytes = response.read()
    try:
        return raw.decode(response.headers.get_content_charset() or "utf-8") if decode_body else raw
    except (UnicodeDecodeError, LookupError):
        return raw


def query(
    url: str,
    method: str = "GET",
    params: Any = None,
    data: Any = None,
    *,
    header_dict: Mapping[str, str] | None = None,
    header_list: Sequence[str] | None = None,
    username: str | None = None,
    password: str | None = None,
    auth: tuple[str, str] | None = None,
    decode: bool = False,
    decode_type: str = "auto",
    decode_body: bool = True,
    status: bool = False,
    headers: bool = False,
    text: bool = False,
    opts: Mapping[str, Any] | None = None,
    backend: str | None = None,
    ca_bundle: str | None = None,
    verify_ssl: bool | None = None,
    cert: Any = None,
    agent: str = "saltern",
    raise_error: bool = True,
    timeout: float | None = None,
) -> dict[str, Any]:
    """`backend` picks Salt's HTTP library, which makes no difference to the result."""
    opts = context.opts if opts is None else opts
    if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
        return {"error": f"not an http or https URL: {url}"}
    if params:
        url += ("&" if "?" in url else "?") + urllib.parse.urlencode(params, doseq=True)
    if isinstance(data, Mapping):
        data = urllib.parse.urlencode(data)
    sent = {"User-Agent": agent, **(header_dict or {})}
    sent.update(
        (name.strip(), value.strip()) for name, _, value in (it.partition(":") for it in header_list or ())
    )
    request = urllib.request.Request(url, data.encode() if isinstance(data, str) else data, method=method)
    if auth or username:
        login = ":".join(auth or (username or "", password or ""))
        sent["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    for name, value in sent.items():
        # A redirect may lead to another host, which must not learn the credentials.
        secret = name.lower() in ("authorization", "cookie")
        (request.add_unredirected_header if secret else request.add_header)(name, value)

    verify = opts.get("verify_ssl", True) if verify_ssl is None else verify_ssl
    opener = _opener(url, opts, ca_bundle or opts.get("ca_bundle"), verify, cert or opts.get("cert"))
    try:
        try:
            response = opener.open(request, timeout=timeout or opts.get("http_request_timeout") or 3600)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            code, body = response.getcode(), _body(response, decode_body)
    except (OSError, HTTPException) as error:
        return {**({"status": 0} if status else {}), "error": str(getattr(error, "reason", error))}
    if raise_error and not 200 <= code < 300:
        return {"status": code, "error": f"HTTP {code}: {response.reason}", "body": body}

    result: dict[str, Any] = {"body": body}
    if status:
        result["status"] = code
    if headers:
        result["headers"] = dict(response.headers)
    if decode:
        if decode_type == "auto":
            announced = response.headers.get("Content-Type", "json")
            decode_type = next((it for it in ("xml", "json", "yaml") if it in announced), "plain")
        if decode_type in ("json", "yaml"):
            result["dict"] = json.loads(body) if decode_type == "json" else yaml.safe_load(body)
        elif decode_type == "plain":
            text = True
        else:
            result["error"] = f"saltern decodes json, yaml and plain, and not {decode_type}"
    if text:
        result["text"] = body
    return result
