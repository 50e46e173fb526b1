"""What blobs, lake paths and share files have in common: content, metadata and conditions."""

import base64
import hashlib
import re
import time
from collections.abc import Iterable
from email.utils import formatdate, parsedate_to_datetime

from .messages import Reply, Request
from .storage_errors import Failure, bad_header

PROPERTIES = (
    "Content-Type",
    "Content-Encoding",
    "Content-Language",
    "Content-Disposition",
    "Cache-Control",
    "Content-MD5",
)
CONDITIONS = "if-match if-none-match if-modified-since if-unmodified-since"
RANGES = "x-ms-range x-ms-range-get-content-md5"
MOST_RANGE_BYTES = 4 << 20


class Item:
    last_tick = 0

    def __init__(self, is_folder: bool) -> None:
        self.is_folder = is_folder
        self.data: bytes | bytearray = b""
        self.metadata: dict[str, str] = {}
        self.properties: dict[str, str] = {}
        self.created = time.time()
        self.touch()

    def touch(self) -> None:
        self.modified = time.time()
        Item.last_tick = max(Item.last_tick + 1, int((self.modified + 62_135_596_800) * 1e7))
        self.etag = f"0x{Item.last_tick:X}"

    def stamp(self) -> dict[str, str]:
        return {"ETag": f'"{self.etag}"', "Last-Modified": http_date(self.modified)}

    def content_headers(self) -> dict[str, str]:
        return {"Content-Type": "application/octet-stream"} | self.properties


def http_date(seconds: float) -> str:
    return formatdate(seconds, usegmt=True)


def md5(data: bytes) -> str:
    return base64.b64encode(hashlib.md5(data).digest()).decode()


def from_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        return None


def given_md5(request: Request, header: str) -> str | None:
    value = request.headers.get(header)
    if value and len(from_base64(value) or b"") != 16:
        raise Failure("InvalidMd5", "An MD5 is 128 bits in Base64.")
    return value


def check_md5(request: Request, header: str = "content-md5") -> None:
    if (given := given_md5(request, header)) and given != (found := md5(request.body)):
        message = "The body does not have the MD5 that was given."
        raise Failure("Md5Mismatch", message, UserSpecifiedMd5=given, ServerCalculatedMd5=found)


def check_crc64(request: Request) -> None:
    """Azurite checks the value, which Python would be slow to compute."""
    given = request.headers.get("x-ms-content-crc64")
    if given and (len(from_base64(given) or b"") != 8 or "content-md5" in request.headers):
        raise bad_header("x-ms-content-crc64")


def property_headers(prefix: str) -> str:
    return " ".join(prefix + name.lower() for name in PROPERTIES)


def given_properties(request: Request, prefix: str) -> dict[str, str]:
    given_md5(request, f"{prefix}content-md5")
    given = {name: request.headers.get(prefix + name.lower()) for name in PROPERTIES}
    return {name: value for name, value in given.items() if value}


def checked_metadata(pairs: Iterable[tuple[str, str]], bad_name: str) -> dict[str, str]:
    metadata: dict[str, str] = {}
    seen = set()
    for name, value in pairs:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or name.lower() in seen:
            raise Failure(bad_name, "A metadata name is repeated or is no C# identifier.")
        if not re.fullmatch(r"[\t -~]*", value):
            raise Failure("InvalidMetadata", "A metadata value is not printable ASCII.")
        seen.add(name.lower())
        metadata[name] = value
    if sum(len(name) + len(value) for name, value in metadata.items()) > 8192:
        raise Failure("MetadataTooLarge", "Metadata may take 8 KB at most.")
    return metadata


def given_metadata(request: Request) -> dict[str, str]:
    pairs = ((n[10:], v) for n, v in request.fields if n.lower().startswith("x-ms-meta-"))
    return checked_metadata(pairs, "InvalidMetadata")


def metadata_headers(metadata: dict[str, str]) -> dict[str, str]:
    return {f"x-ms-meta-{name}": value for name, value in metadata.items()}


def check_conditions(request: Request, item: Item | None, source: bool = False) -> None:
    """With `source`, checks the conditions that a rename puts on what it moves."""
    prefix = "x-ms-source-" if source else ""
    match, none_match, since, not_since = (
        request.headers.get(prefix + name) for name in CONDITIONS.split()
    )

    def matches(tags: str) -> bool:
        return item is not None and any(t.strip(' "') in ("*", item.etag) for t in tags.split(","))

    def changed(date: str) -> bool:
        try:
            return not item or int(item.modified) > parsedate_to_datetime(date).timestamp()
        except ValueError:
            raise bad_header("If-Modified-Since or If-Unmodified-Since") from None

    stale = (match and not matches(match)) or (not_since and item and changed(not_since))
    same = (none_match and matches(none_match)) or (since and not changed(since))
    if same and not stale and request.method in ("GET", "HEAD"):
        raise Reply(304, {"x-ms-error-code": "ConditionNotMet"})
    if stale or same:
        code = "SourceConditionNotMet" if source else "ConditionNotMet"
        raise Failure(code, "A condition in the headers does not hold.")


def given_range(request: Request) -> tuple[int, int | None] | None:
    """The first and last byte. Storage has no ranges that count from the end, and no lists."""
    name = "x-ms-range" if "x-ms-range" in request.headers else "range"
    if name not in request.headers:
        return None
    match = re.fullmatch(r"bytes=([0-9]+)-([0-9]*)", request.headers[name])
    if not match or (match[2] and int(match[2]) < int(match[1])):
        raise bad_header(name)
    return int(match[1]), int(match[2]) if match[2] else None


def download(request: Request, item: Item, headers: dict[str, str], whole_md5: str) -> Reply:
    """Answers GET and HEAD. A range's reply has the file's MD5 in the header `whole_md5`."""
    size = len(item.data)
    headers = item.stamp() | item.content_headers() | {"Accept-Ranges": "bytes"} | headers
    if request.method == "HEAD":
        return Reply(200, headers | {"Content-Length": str(size)})
    if not (span := given_range(request)):
        return Reply(200, headers, bytes(item.data))
    first, last = span
    if first >= size:
        raise Failure("InvalidRange", "The range starts past the end.")
    data = bytes(item.data[first : None if last is None else last + 1])
    headers["Content-Range"] = f"bytes {first}-{first + len(data) - 1}/{size}"
    if stored := headers.pop("Content-MD5", None):
        headers[whole_md5] = stored
    if request.headers.get("x-ms-range-get-content-md5") == "true":
        if len(data) > MOST_RANGE_BYTES:
            raise Failure("OutOfRangeInput", "Only ranges up to 4 MiB come with an MD5.")
        headers["Content-MD5"] = md5(data)
    return Reply(206, headers, data)
