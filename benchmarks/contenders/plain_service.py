"""What Priora's service is measured against: an empty FastAPI route, and a plain one around implicit.

Run as a module, with a file of arrays and a port.
"""

import sys
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse


def implicit_top_10(arrays: dict[str, Any], threads: int) -> dict[str, Any]:
    model, seen = _implicit_model(arrays, threads)
    start = perf_counter()
    items, _ = model.recommend(np.arange(seen.shape[0]), seen, N=10)
    return {"seconds": perf_counter() - start, "items": items}


def _implicit_model(arrays: Any, threads: int) -> tuple[Any, Any]:
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(num_threads=threads)
    model.user_factors, model.item_factors = arrays["users"], arrays["items"]
    cells = np.ones(len(arrays["indices"]), np.float32), arrays["indices"], arrays["indptr"]
    return model, sparse.csr_matrix(cells, (len(model.user_factors), len(model.item_factors)))


def serve(arrays: Any, port: int) -> None:
    import uvicorn
    from fastapi import FastAPI

    app, (model, seen) = FastAPI(), _implicit_model(arrays, threads=1)
    rows = {user_id: row for row, user_id in enumerate(arrays["user_ids"].tolist())}
    item_ids = arrays["item_ids"].tolist()

    @app.get("/health/ready")
    async def empty():
        return {}

    @app.get("/v1/recommendations")
    def recommend(user_id: str, k: int = 10):
        items, scores = model.recommend(rows[user_id], seen[rows[user_id]], N=k)
        pairs = zip(items.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item_id": item_ids[item], "score": score} for item, score in pairs]}

    @app.get("/v1/async")
    async def on_the_event_loop(user_id: str, k: int = 10):
        return recommend(user_id, k)

    uvicorn.run(app, port=port, access_log=False, log_level="warning")


if __name__ == "__main__":
    serve(dict(np.load(sys.argv[1])), int(sys.argv[2]))
