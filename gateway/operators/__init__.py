"""What operators see: the protocol, its Python client, the terminal client and the console."""
