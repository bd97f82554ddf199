"""The changes from one description of the interface to a later one that would break a user's program."""

_FIXED = ("default", "position", "returns")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaks(old, new):
    """One sentence for each removal or narrowing. Additions give none."""
    found = list(_routes(old["openapi"], new["openapi"]))
    if old["variables"] != new["variables"]:
        found.append("environment variables are named in another way")
    for section in ("commands", "settings", "python"):
        for name, schema in old[section].items():
            if name not in new[section]:
                found.append(f"{name} is gone")
            else:
                found += _Comparison(schema, new[section][name]).check(schema, new[section][name], name)
    return found


def _routes(old, new):
    # A generated client takes its types' names from the components, and its methods' from the operations.
    for kind, components in old["components"].items():
        yield from (f"{name} is gone" for name in components.keys() - new["components"][kind].keys())
    requests, responses = _Comparison(old, new), _Comparison(old, new, is_response=True)
    for path, operations in old["paths"].items():
        for method, before in operations.items():
            name, after = f"{method.upper()} {path}", new["paths"].get(path, {}).get(method)
            if after is None:
                yield f"{name} is gone"
                continue
            for key in ("operationId", "tags", "security"):
                if before[key] != after[key]:
                    yield f"{name}: {key} has changed"
            yield from requests.check(_request(before), _request(after), name)
            yield from responses.check(_responses(before), _responses(after), name)


def _request(operation):
    parts = {parameter["name"]: parameter for parameter in operation.get("parameters", ())}
    if body := operation.get("requestBody"):
        parts["body"] = {**body, "schema": body["content"]["application/json"]["schema"]}
    return {
        "properties": {name: part["schema"] for name, part in parts.items()},
        "required": [name for name, part in parts.items() if part.get("required")],
    }


def _responses(operation):
    return {
        "properties": {
            f"{status} {media_type}": content["schema"]
            for status, response in operation["responses"].items()
            for media_type, content in response["content"].items()
        }
    }


class _Comparison:
    """Of JSON Schemas. A request may come to allow more, and a response to promise more."""

    def __init__(self, old_document, new_document, is_response=False):
        self.documents, self.is_response = (old_document, new_document), is_response

    def check(self, old, new, where):
        old, new = map(_resolved, (old, new), self.documents)
        old, new = ({"default": s["x-default"], **s} if "x-default" in s else s for s in (old, new))
        for key in _FIXED:
            if key in old and old[key] != new.get(key, "nothing"):
                yield f"{where}: {key} was {old[key]}, and is {new.get(key, 'nothing')}"
        if "anyOf" in old or "anyOf" in new:
            yield from self._check_alternatives(old, new, where)
            return
        yield from (f"{where}: {change}" for change in self._changes(old, new))
        for name, schema in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.check(schema, new["properties"][name], f"{where} {name}")
            else:
                yield f"{where}: {name} is gone"
        for key in ("items", "additionalProperties", "propertyNames"):
            if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
                yield from self.check(old[key], new[key], where)
        for pattern, schema in old.get("patternProperties", {}).items():
            yield from self.check(schema, new.get("patternProperties", {}).get(pattern, {}), where)

    def _check_alternatives(self, old, new, where):
        """Each old form of a request must still be taken, and each form of a response must be an old one."""
        olds, news = (schema.get("anyOf", [schema]) for schema in (old, new))
        results = [[list(self.check(before, after, where)) for after in news] for before in olds]
        for attempts in zip(*results, strict=True) if self.is_response else results:
            yield from min(attempts, key=len)

    def _changes(self, old, new):
        if old.get("type") != new.get("type"):
            yield f"type was {old.get('type')}, and is {new.get('type')}"
        before, after = (set(schema.get("required", ())) for schema in (old, new))
        if self.is_response:
            yield from (f"{name} may now be missing" for name in before - after)
            return
        yield from (f"{name} is now required" for name in after - before)
        if "enum" in new and ("enum" not in old or not set(old["enum"]) <= set(new["enum"])):
            yield f"only {new['enum']} is allowed now"
        for key in ("pattern", "format", "const"):
            if key in new and new[key] != old.get(key):
                yield f"{key} is now {new[key]}"
        if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
            yield "other keys are now refused"
        for keys, sign in ((_LOWER_BOUNDS, 1), (_UPPER_BOUNDS, -1)):
            for key in keys:
                if key in new and (key not in old or sign * (new[key] - old[key]) > 0):
                    yield f"{key} is now {new[key]}"


def _resolved(schema, document):
    if "$ref" not in schema:
        return schema
    target = document
    for key in schema["$ref"].split("/")[1:]:
        target = target[key]
    return {**target, **{key: value for key, value in schema.items() if key != "$ref"}}
