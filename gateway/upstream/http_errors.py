"""What to say of an HTTP request that a server turned away, or that never reached it."""

import re
import socket
import ssl
import textwrap

import httpx2

from ..core.message import Message, sentences

SCOPE = re.compile(r'(?i)(?:^|[\s,])scope\s*=\s*(?:"([^"]+)"|([^\s,"]+))')
ADVICE = {
    402: Message("connection.payment"),
    403: Message("connection.forbidden"),
    407: Message("connection.proxy_login"),
    429: Message("connection.too_many"),
    **dict.fromkeys((404, 405, 410, 421), Message("connection.wrong_url")),
    **dict.fromkeys((413, 414, 431), Message("connection.request_too_large")),
}


def turned_away(response: httpx2.Response, said: object = None, advice: Message | None = None) -> Message:
    """The status, the server's own words, and what to do about it."""
    status = response.status_code
    words = _short(str(said or response.reason_phrase)).rstrip(".")
    happened = Message("connection.turned_away", status=status, said=words)
    steps = [step for step in (advice, _scope(response), _wait(response)) if step]
    return sentences(happened, *(steps or [ADVICE.get(status, Message("connection.bad_request"))]))


def redirected_away(url: httpx2.URL) -> Message:
    """Without the query, which may hold a key."""
    return Message("connection.redirect_away", url=f"{url.scheme}://{url.netloc.decode()}{url.path}"[:200])


def never_connected(url: httpx2.URL, error: Exception) -> Message:
    """In the catalog's words: a library's are in English, and for programmers."""
    address = url.netloc.decode()
    if isinstance(error, httpx2.ProxyError):
        return Message("connection.proxy_refused", address=address, error=str(error))  # The proxy's status.
    if isinstance(error, httpx2.ConnectTimeout):
        return Message("connection.connect_timeout", address=address)
    if isinstance(error, httpx2.UnsupportedProtocol):
        return Message("connection.bad_settings", error=Message("connection.not_http"))
    if _comes_from(socket.gaierror, error):
        return Message("connection.unknown_host", address=address)
    if _comes_from(ssl.SSLError, error):
        is_distrusted = _comes_from(ssl.SSLCertVerificationError, error)
        cause = Message("connection.bad_certificate" if is_distrusted else "connection.no_tls")
        return Message("connection.tls_failed", address=address, error=cause)
    return Message("connection.nothing_answers", address=address)


def _scope(response: httpx2.Response) -> Message | None:
    """With a 401, a scope is only a hint for the first login."""
    found = SCOPE.search(response.headers.get("www-authenticate", ""))
    if found is None or response.status_code != 403:
        return None
    return Message("connection.needs_scope", scope=_short(found[1] or found[2]))


def _wait(response: httpx2.Response) -> Message | None:
    after = _short(response.headers.get("retry-after", ""))
    if re.fullmatch(r"\d+(\.\d+)?", after):
        return Message("connection.retry_in", seconds=after)
    return Message("connection.retry_at", date=after) if after else None


def _short(text: str) -> str:
    """Cut between words, since half of a secret would not be recognised and masked."""
    return textwrap.shorten(text[:1000], 200, placeholder="…", break_long_words=False, break_on_hyphens=False)


def _comes_from(kind: type[Exception], error: BaseException | None) -> bool:
    if error is None:
        return False
    return isinstance(error, kind) or _comes_from(kind, error.__cause__ or error.__context__)
