"""Unwraps user data into its plain parts, in the order that cloud-init and nodeadm do: base64, gzip, MIME."""

from __future__ import annotations

import binascii
import codecs
import hashlib
import re
import zlib
from typing import Iterator

MAX_BYTES = 4 * 1024 * 1024
MAX_LAYERS = 12
MAX_PARTS = 200
_MOST_GZIP_MEMBERS = 1000
GZIP_MAGIC = b"\x1f\x8b"

# Longer prefixes first. The first line types a part, and overrides the declared types in _VAGUE_TYPES.
_TYPES_BY_FIRST_LINE = (
    ("#cloud-config-archive", "text/cloud-config-archive"),
    ("#cloud-config-jsonp", "text/cloud-config-jsonp"),
    ("#cloud-config", "text/cloud-config"),
    ("#cloud-boothook", "text/cloud-boothook"),
    ("#include-once", "text/x-include-once-url"),
    ("#include", "text/x-include-url"),
    ("#part-handler", "text/part-handler"),
    ("## template: jinja", "text/jinja2"),
    ("#!", "text/x-shellscript"),
)
_VAGUE_TYPES = (
    *("text/plain", "text/x-not-multipart", "text/x-shellscript"),
    *("application/octet-stream", "application/gzip", "application/x-gzip"),
)
_BOMS = {"utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)}
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{8,}={0,2}")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_LINE_WITH_CRLF = re.compile(r"[^\r\n]\r\n")
_HEADER = re.compile(r"[A-Za-z][\w-]*:|From ")
_MIME_HEADER = re.compile(r"^(?:mime-version:|content-type:[ \t]*multipart/)", re.I | re.M)
_NODE_CONFIG = re.compile(r"apiVersion[\"']?:\s*[\"']?node\.eks\.aws/")
_BOTTLEROCKET = re.compile(r"^[ \t]*(?:\[settings[.\]]|settings\.)", re.M)


class UserDataError(ValueError):
    """The user data is damaged, or past a limit."""


def unwrap(raw: bytes) -> list[dict[str, str]]:
    """The parts, in order, as `{"content_type", "text"}`. A binary part's text is its checksum.

    The text is tidied, so that secrets are found in it. `saved_with` says what that took away, where it took anything.
    """
    if len(raw) > MAX_BYTES:
        raise UserDataError(f"user data is larger than {MAX_BYTES} bytes")
    parts = []
    for part in _Unwrapper().parts(raw, "text/plain", 0):
        parts.append({name: value for name, value in part.items() if value})
        if len(parts) > MAX_PARTS:
            raise UserDataError(f"user data has more than {MAX_PARTS} parts")
    return parts


def gzip(raw: bytes, level: int = 9) -> bytes:
    """With no name and no time in the header, so that equal content gives equal bytes."""
    stream = zlib.compressobj(level, zlib.DEFLATED, 31)
    return stream.compress(raw) + stream.flush()


def gunzip(data: bytes, limit: int) -> bytes:
    """Every member of a gzip stream, refused as soon as it grows past `limit` bytes."""
    plain, members = bytearray(), 0
    while data.startswith(GZIP_MAGIC):
        members += 1
        if members > _MOST_GZIP_MEMBERS:  # At the end of each, zlib copies all the rest.
            raise UserDataError(f"gzip data has more than {_MOST_GZIP_MEMBERS} members")
        stream = zlib.decompressobj(wbits=31)
        try:
            plain += stream.decompress(data, limit - len(plain) + 1)
        except zlib.error as error:
            raise UserDataError(f"damaged gzip data ({error})") from None
        if len(plain) > limit:
            raise UserDataError(f"gzip data unpacks to more than {limit} bytes")
        if not stream.eof:
            raise UserDataError("gzip data is cut short")
        data = stream.unused_data
    return bytes(plain)


def decode_text(raw: bytes) -> str | None:
    """The text with plain line ends, however it was saved. None if it is not text."""
    text = _decoded(raw)
    return None if text is None else text.replace("\r\n", "\n").replace("\r", "\n")


def saved_with(text: str) -> set[str]:
    """How the text's start and line ends differ from the plain ones."""
    found = {"bom"} if text.startswith("\ufeff") else set()
    first_line = text.partition("\n")[0]
    if "\r" in first_line.rstrip("\r"):
        return found | {"cr"}
    if first_line.endswith("\r"):
        return found | {"crlf"}
    return found | {"some-crlf"} if _LINE_WITH_CRLF.search(text) else found


def in_envelope(part: set[str], envelope: str) -> set[str]:
    """What a part was saved with, given the MIME text around it. cloud-init reads MIME only from its first byte."""
    found = part - {"crlf"} if "crlf" in saved_with(envelope[:4096]) else set(part)  # CRLF is MIME's own line end
    if envelope.startswith("\ufeff"):
        found.add("mime-bom")
    elif envelope[:1].isspace():
        found.add("mime-blank-line")
    elif "mime-version:" not in envelope[:4096].lower():
        found.add("mime-no-version")
    return found


def _wide_encoding(raw: bytes) -> str | None:
    encoding = next((name for name, boms in _BOMS.items() if raw.startswith(boms)), None)
    if encoding is None and len(raw) >= 4 and raw[:4].count(0) == 2:
        return "utf-16-le" if raw[0] else "utf-16-be"
    return encoding


def _decoded(raw: bytes) -> str | None:
    try:
        text = raw.decode(_wide_encoding(raw) or "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
        if len(text.encode("ascii", "ignore")) < 0.8 * len(text):
            return None
    return None if _CONTROL.search(text) else text


class _Unwrapper:
    def __init__(self) -> None:
        self._bytes_left = MAX_BYTES  # shared by all parts, so that many small bombs count as one

    def parts(self, raw: bytes, declared: str, layer: int) -> Iterator[dict[str, str]]:
        if layer > MAX_LAYERS:
            raise UserDataError(f"user data is wrapped in more than {MAX_LAYERS} layers")
        if raw.startswith(GZIP_MAGIC):
            plain = gunzip(raw, self._bytes_left)
            self._bytes_left -= len(plain)
            yield from self.parts(plain, declared, layer + 1)
            return
        text, untidied = decode_text(raw), _decoded(raw) or ""
        mark = "\ufeff" if raw.startswith(codecs.BOM_UTF8) or _wide_encoding(raw) else ""
        # MIME may carry binary parts, so it is recognised by its headers alone.
        message = raw.replace(codecs.BOM_UTF8, b"", 1) if text is None else untidied.encode()
        if _is_mime(message):
            yield from self._mime_parts(message, mark + message[:4096].decode("latin-1"), layer + 1)
        elif text is None:
            yield {"content_type": "application/octet-stream", "text": "sha256:" + hashlib.sha256(raw).hexdigest()}
        elif (inner := _from_base64(text)) is not None:
            yield from self.parts(inner, declared, layer + 1)
        elif text.strip():
            saved = " ".join(sorted(saved_with(mark + untidied)))
            yield {"content_type": _content_type(mark + text, declared), "text": text, "saved_with": saved}

    def _mime_parts(self, raw: bytes, envelope: str, layer: int) -> Iterator[dict[str, str]]:
        import email  # slow to import, and most user data is not MIME

        # The parser recurses, and checks every line against each open boundary.
        if raw.lower().count(b"multipart/") > MAX_PARTS:
            raise UserDataError(f"user data has more than {MAX_PARTS} parts")
        try:
            message = email.message_from_bytes(raw.lstrip())
        except RecursionError:
            raise UserDataError(f"user data is wrapped in more than {MAX_LAYERS} layers") from None
        for part in message.walk():
            body = part.get_payload(decode=True)
            if isinstance(body, bytes):
                if part.get_content_maintype() == "multipart":
                    raise UserDataError("user data is MIME, but its boundary never appears")
                merge_type = str(part.get("Merge-Type") or part.get("X-Merge-Type") or "")[:200]
                for inner in self.parts(body, part.get_content_type(), layer):
                    saved = in_envelope(set(inner.get("saved_with", "").split()), envelope)
                    yield {**inner, "saved_with": " ".join(sorted(saved)), "merge_type": merge_type}


def _is_mime(raw: bytes) -> bool:
    head = raw[:4096].decode("latin-1").replace("\r\n", "\n").lstrip()
    return bool(_HEADER.match(head) and _MIME_HEADER.search(head.partition("\n\n")[0]))


def _from_base64(text: str) -> bytes | None:
    packed = "".join(line.strip() for line in text.split("\n")).encode()
    if len(packed) % 4 or not _BASE64.fullmatch(packed):
        return None
    raw = binascii.a2b_base64(packed)
    return raw if raw.startswith(GZIP_MAGIC) or _is_mime(raw) or decode_text(raw) is not None else None


def _content_type(text: str, declared: str) -> str:
    """As for cloud-init, a byte order mark hides the first line."""
    if declared not in _VAGUE_TYPES:
        return declared
    start = text.lstrip()[:40].lower()
    for prefix, content_type in _TYPES_BY_FIRST_LINE:
        if start.startswith(prefix):
            return content_type
    if declared == "text/x-shellscript":
        return declared
    text = text.lstrip("\ufeff")
    if text.startswith(("#!", "#cloud-")):
        return "text/plain"
    if _NODE_CONFIG.search(text):
        return "application/node.eks.aws"
    return "application/toml" if _BOTTLEROCKET.search(text) else "text/plain"
