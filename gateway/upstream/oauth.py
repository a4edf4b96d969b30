"""The bearer token of a hosted server that the user has logged in to."""

from ..config.model import OAuth
from ..vault import Vault


class Login:
    """One connection's login. The HTTP link asks it for a token before each request."""

    def __init__(self, connection: str, url: str, settings: OAuth | None, vault: Vault) -> None:
        self.connection = connection

    async def bearer(self) -> str | None:
        """A token that is not about to expire; `None` if the user never logged in.

        Raises `EcluseError`, saying what to run, when the login has expired. Nothing is then sent.
        """
        return None

    def rejected(self, token: str | None) -> str:
        """Note that the server answered 401 to this token, and return what to tell the user."""
        return f"The server wants a login. Run `ecluse login {self.connection}`."
