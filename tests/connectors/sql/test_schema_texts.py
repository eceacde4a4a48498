import pytest

from afterdelete.connectors.sql.schema_texts import without_sizes


@pytest.mark.parametrize(
    "code",
    [
        "note <> '12 high street'",
        "-- asked by 42",
        "phone = 442079460123",
        "call(+44 (0) 20 7946 0123)",
        "$$ 12 Example Street $$",
        "mail 42@example.org, ann.42@example.org",
        "WHERE user_id = 42 OR id IN (7, 8)",
        "cust_42 or cust-42",
    ],
)
def test_a_number_that_may_identify_someone_stays(code):
    assert without_sizes(code) == code


def test_sizes_and_counts_go():
    assert without_sizes("CAST(a AS decimal(10,2)) > 0 LIMIT 1") == "CAST(a AS decimal(,)) >  LIMIT "
