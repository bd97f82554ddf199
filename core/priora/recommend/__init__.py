"""The one recommender, with no SQL or HTTP. `lists.recommend` shows the whole path from query to answer."""
