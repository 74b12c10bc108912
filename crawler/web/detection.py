"""A guess at the encoding of text that declares none."""


def detect(body: bytes) -> str:
    if body.isascii():
        return "windows-1252"
    try:
        body.decode()
    except UnicodeDecodeError:
        return "gbk"
    return "utf-8"
