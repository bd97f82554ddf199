"""Recommendations, predictions and the other queries that a model answers."""

import asyncio
from collections import Counter

from pydantic_core import to_json
from starlette.responses import Response

from priora.recommend import answers, explanation, lists, predictions, queries, related
from priora_service.http.routing import InQuery, MetricsDep, WorkerDep, router

reads = router("Recommendations", "read")


@reads.get("/v1/recommendations")  # fast_path.py also calls this, and must pass any new parameter
async def recommend(
    worker: WorkerDep, metrics: MetricsDep, query: InQuery[queries.ListQuery]
) -> answers.Recommendations:
    """The best items for a user. An unknown user gets what is popular."""
    answer = await worker.answer(lists.recommend, query)
    metrics.observe_lists(query.model, answer["source"])
    return answer


@reads.post("/v1/recommendations")
async def recommend_for_session(
    worker: WorkerDep, metrics: MetricsDep, query: queries.SessionQuery
) -> answers.Recommendations:
    """The same, for an anonymous session's `history` or among given `candidates`. Nothing is stored."""
    return await recommend(worker, metrics, query)


@reads.post("/v1/recommendations/batch", response_model=answers.Batch)
async def recommend_batch(worker: WorkerDep, metrics: MetricsDep, query: queries.BatchQuery) -> Response:
    """A list for each of many users, all from one version."""
    answer = await worker.answer(lists.recommend_batch, query)
    for source, count in Counter(result["source"] for result in answer["results"]).items():
        if source:
            metrics.observe_lists(query.model, source, count)
    return await asyncio.to_thread(_batch_response, answer)


@reads.get("/v1/preference")
async def compare(worker: WorkerDep, query: InQuery[queries.PreferenceQuery]) -> answers.Preference:
    """The calibrated probability that a user prefers one item to another."""
    return await worker.answer(predictions.compare, query)


@reads.post("/v1/predictions")
async def predict(worker: WorkerDep, query: queries.PredictionQuery) -> answers.Predictions:
    """A user's score for each of the given items, unfiltered and in the order asked."""
    return await worker.answer(predictions.predict, query)


@reads.get("/v1/similar-items")
async def find_similar_items(worker: WorkerDep, query: InQuery[queries.SimilarQuery]) -> answers.SimilarItems:
    """The items that appeal to the same tastes as this one."""
    return await worker.answer(related.similar_items, query)


@reads.get("/v1/audience")
async def find_audience(worker: WorkerDep, query: InQuery[queries.AudienceQuery]) -> answers.Audience:
    """The users most likely to want an item."""
    return await worker.answer(related.audience, query)


@reads.get("/v1/explanation")
async def explain(worker: WorkerDep, query: InQuery[queries.ExplanationQuery]) -> answers.Explanation:
    """An item's rank in a user's list and the history behind it, or the rule that removed it."""
    return await worker.answer(explanation.explain, query)


def _batch_response(batch: answers.Batch) -> Response:
    """A batch as JSON, made result by result: one long call would hold the GIL against other requests."""
    results = b",".join([to_json(result) for result in batch["results"]])
    others = to_json({key: value for key, value in batch.items() if key != "results"})
    body = b'%b,"results":[%b]}' % (others[:-1], results)
    return Response(body, media_type="application/json")
