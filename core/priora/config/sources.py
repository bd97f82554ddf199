"""A table of the user's own, pulled before each scheduled run."""

from pydantic import SecretStr

from priora.config.section import Section


class Source(Section):
    url: SecretStr
    query: str
