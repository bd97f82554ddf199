from hypothesis import given
from hypothesis import strategies as st

from priora.data.catalogue import Item
from priora.recommend.state.item_records import ItemRecords

ROWS = st.builds(
    Item,
    st.just("unused"),
    st.none() | st.text(max_size=5),
    st.lists(st.sampled_from("abc")),
    st.booleans(),
    st.none() | st.integers(-(2**60), 2**60),
)


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | ROWS), min_size=10))
def test_packed_entries_answer_as_a_dictionary_does(edits):
    records, plain = ItemRecords(), {}
    for index, row in edits:
        records.put(index, row)
        plain[index] = row
        for each in range(5):
            row = plain.get(each)
            assert records.title(each) == (row and row.title)
            assert sorted(records.tags(each)) == sorted(set(row.tags if row else ()))
            assert records.availability(each) == (row and (row.hidden, row.expires_at))
        for tag in "abcd":
            assert sorted(records.tagged(tag)) == sorted(
                i for i, row in plain.items() if row and tag in row.tags
            )
