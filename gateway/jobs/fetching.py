"""Downloads a job's file. Its link is a server's word, so each address on the way is checked."""

import hashlib
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from ..core.message import Message
from ..errors import ExplainedError
from ..protocol.headers import asked_wait
from ..system.addresses import is_loopback

if TYPE_CHECKING:
    import httpx2

MOST_REDIRECTS = 5
SILENCE_SECONDS, LONGEST_SECONDS = 30, 900
CHUNK_BYTES = 1024 * 1024


class NotKept(ExplainedError):
    """One that `is_lasting` will not pass by itself. `wait` is what the host asked for, in seconds."""

    def __init__(self, message: Message, is_lasting: bool = False, wait: float = 0) -> None:
        super().__init__(message)
        self.is_lasting, self.wait = is_lasting, wait


def _check(url: "httpx2.URL", hosts: Sequence[str]) -> None:
    host = url.host.lower()
    spellings = host, f"{host}:{url.port or 443}"
    if url.userinfo or not any(fnmatchcase(each, allowed) for each in spellings for allowed in hosts):
        raise NotKept(Message("jobs.host_not_listed", host=host[:200]), is_lasting=True)
    if url.scheme != "https" and not (url.scheme == "http" and is_loopback(host)):
        raise NotKept(Message("jobs.not_https", host=host), is_lasting=True)


async def download(link: str, hosts: Sequence[str], draft: Path, check_size: Callable[[int], None]) -> str:
    """Into `draft`, and gives its digest. `check_size` may raise, before any byte that it has not seen."""
    import httpx2

    try:
        url = httpx2.URL(link)
        with anyio.fail_after(LONGEST_SECONDS):
            for _ in range(MOST_REDIRECTS + 1):
                _check(url, hosts)
                # A client of its own for each address, so that no cookie goes on to the next.
                client = await anyio.to_thread.run_sync(_client, url.host)
                async with client, client.stream("GET", url) as response:
                    if not response.has_redirect_location:
                        return await _save(response, draft, check_size)
                    url = url.join(response.headers["location"])
    except (httpx2.InvalidURL, ValueError) as error:
        raise NotKept(Message("jobs.bad_link")) from error
    except (
        httpx2.HTTPError,
        TimeoutError,
    ) as error:  # Its text may quote the link, which is a key to the file.
        raise NotKept(Message("jobs.download_cut", host=url.host)) from error
    raise NotKept(Message("jobs.bad_link"))


def _client(host: str) -> "httpx2.AsyncClient":
    import httpx2

    headers = {"Accept-Encoding": "identity"}
    try:
        return httpx2.AsyncClient(trust_env=not is_loopback(host), timeout=SILENCE_SECONDS, headers=headers)
    except (ValueError, OSError, ImportError) as error:  # As for a SOCKS proxy, or a missing certificate.
        raise NotKept(Message("connection.bad_settings", error=type(error).__name__)) from error


async def _save(response: "httpx2.Response", draft: Path, check_size: Callable[[int], None]) -> str:
    headers = response.headers
    if response.status_code != 200:
        refused = Message("jobs.download_refused", host=response.url.host, status=str(response.status_code))
        raise NotKept(refused, wait=asked_wait(headers))
    await anyio.to_thread.run_sync(check_size, int(headers.get("content-length", 0)))
    digest, size = hashlib.sha256(), 0
    async with await anyio.open_file(draft, "wb") as file:
        async for chunk in response.aiter_bytes(CHUNK_BYTES):
            size += len(chunk)
            await anyio.to_thread.run_sync(check_size, size)
            await file.write(chunk)
            digest.update(chunk)
    if not size or headers.get("content-type", "").startswith("text/html"):
        raise NotKept(Message("jobs.not_a_file", host=response.url.host))
    return digest.hexdigest()
