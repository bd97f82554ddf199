"""Which queries take so little time that handing them to a thread would be most of their cost."""

from collections.abc import Sized

from priora.recommend.queries import ListQuery, PredictionQuery, PreferenceQuery, Query, SessionQuery
from priora.recommend.ranking import is_ranked
from priora.recommend.state.serving_model import ServingModel

# Each of these is about a millisecond of work.
_FACTORS = 4_000_000
_ENTRIES = 200
_EVENTS = 3_000
_HISTORY = 20_000
_RANKED_ENTRY = 4  # under a ranker, each entry of a list brings several candidates to score


def is_quick(model: ServingModel, query: Query) -> bool:
    session: Sized = ()
    reads_signals = ranked = is_ranked(model)
    if type(query) is ListQuery or type(query) is SessionQuery:
        factors = model.catalogue.size * max(model.factor_model.items.factors.shape[1], 16)
        if query.uses_posterior or query.diversity or factors > _FACTORS:
            return False
        ranked = is_ranked(model, query.strategy)
        reads_signals = ranked or query.strategy == "trending" or bool(model.rules.half_life_days)
        entries = query.k + len(query.exclude) + len(query.cursor or "") // 8
        entries += len(query.tag) + len(query.any_tag) + len(query.exclude_tag)
        if type(query) is SessionQuery:
            session, entries = query.history, entries + len(query.history) + len(query.candidates or ())
    elif type(query) is PredictionQuery:
        entries = len(query.item_ids)
    elif type(query) is PreferenceQuery:
        entries = 2
    else:
        return False
    if reads_signals and model.signals.backlog > _ENTRIES:
        return False
    if ranked and model.histories.length(query.user_id or "") > _HISTORY:
        return False
    return (
        entries * (_RANKED_ENTRY if ranked else 1) <= _ENTRIES
        and model.users.cost(query.user_id, session) <= _EVENTS
    )
