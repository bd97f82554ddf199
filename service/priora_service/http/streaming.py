"""JSON responses that may be too large to hold: with long titles, a batch of lists is a gigabyte."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

from pydantic_core import to_json
from starlette.responses import Response, StreamingResponse

_CHUNK_BYTES = 1 << 20
_MEDIA_TYPE = "application/json"


def streamed_json(fields: Mapping[str, object], key: str, elements: Iterable[object]) -> Response:
    """An object of these fields and one array. The first elements are made now, so that errors raise."""
    chunks = _chunks(b"%b,%b:[" % (to_json(fields)[:-1], to_json(key)), elements)
    first = list(islice(chunks, 2))
    if len(first) == 1:
        return Response(first[0], media_type=_MEDIA_TYPE)
    return StreamingResponse(chain(first, chunks), media_type=_MEDIA_TYPE)


def _chunks(opening: bytes, elements: Iterable[object]) -> Iterator[bytes]:
    chunk, separator = bytearray(opening), b""
    for element in elements:
        chunk += separator + to_json(element)
        separator = b","
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk + b"]}")
