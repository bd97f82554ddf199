"""Bad requests, whose statuses and bodies are part of the interface."""

_JSON = "application/json"
_ROW = '"user_id": "u", "item_id": "a"'
_WITHOUT_BODY = [
    *(f"GET /v1/recommendations?{query}" for query in ("k=0", "k=", "k=1&k=2", "tags=a&k=x", "%ff=1")),
    *(f"GET /v1/similar-items?{query}" for query in ("", "item_id=%ff", "item_id=a&item=b", "item_id=none")),
    *(f"GET /v1/preference?{query}" for query in ("user_id=u&user_id=v", "item_a=&item_b=%00", "é=1")),
    "GET /v1/recommendations?model=nameless",
    "GET /v1/recommendations?after=99",
    "GET /health/live?probe=1",
    "GET /v1/nothing",
    "GET /v1/items/",
    "DELETE /v1/interactions",
    "PATCH /v1/items",
    "POST /v1/predictions",
]
_BODIES = {
    "POST /v1/interactions": [
        "",
        "null",
        "{",
        '"text"',
        f'{{{_ROW}, "rating": "4"}}',
        f'[{{{_ROW}}}, {{{_ROW}, "event_id": "\\ud800", "colour": 1}}]',
    ],
    "PUT /v1/items": ["null", '{"item_id": "a", "hidden": "yes"}', '[{"item_id": 1.5}]'],
    "POST /v1/recommendations": ["[]", "null", '{"k": "3"}', '{"k": 2.5}', '{"history": [{"rating": 1}]}'],
    "POST /v1/recommendations?k=3": ["{}"],
    "POST /v1/predictions": ["{}", '{"user_id": "u", "item_ids": "a", "level": NaN}'],
    "POST /v1/models/rollback": ['{"version": "1"}', '{"version": 1.0}'],
}


def refusals(client):
    """The answer of an empty deployment to each."""
    requests = [(line, "", "") for line in _WITHOUT_BODY]
    requests += [(line, body, _JSON) for line, bodies in _BODIES.items() for body in bodies]
    requests += [("POST /v1/interactions", "{}", "text/plain"), ("PUT /v1/users", "{}", "text/ld+json")]
    found = {}
    for line, body, media_type in requests:
        response = client.request(*line.split(), content=body, headers={"content-type": media_type})
        answer = response.status_code, response.headers["content-type"], response.json()
        found[f"{line} {media_type} {body}".strip()] = list(answer)
    return found
