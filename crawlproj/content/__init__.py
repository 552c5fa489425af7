"""Reading a response: bytes in, values out."""
