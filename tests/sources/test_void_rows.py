"""Rows that their own table disowns, and the columns of a table of friendships."""

import pandas as pd
import pytest

from recbole_poi.core.errors import UserError
from recbole_poi.sources.history import read_history
from recbole_poi.sources.zones import parse_zone
from tests.sources.samples import NOON, rows


def visits(**columns):
    table = {"user": [1, 2, 3, 4], "poi": list("aabc"), "time": NOON, "lat": 1.3, "lon": 103.8}
    return pd.DataFrame(table | columns)


def users_of(summary):
    return "".join(row[0] for row in rows(summary))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("status", ["completed", "Cancelled", "", "NO_SHOW"]),
        ("booking_status", ["seated", "cancelled_by_user", "confirmed", "pending"]),
        ("state", ["done", "canceled", "other", "failed"]),
        ("deleted_at", ["NULL", "2024-05-01 10:00", "", "2024-05-02T10:00:00Z"]),
        ("cancelledAt", [None, 1715595546000, None, 1715595546000]),
        ("is_deleted", [False, True, None, True]),
        ("_fivetran_deleted", ["false", "true", "false", "true"]),
        ("user_deleted_at", ["", "2024-05-01", "", "2024-05-01"]),
        ("account_status", ["gold", "banned", "pending", "deleted"]),
        ("stage", ["done", "cancelled", "paid", "no-show"]),
        ("is_valid", ["t", "f", "t", "f"]),
    ],
)
def test_a_visit_that_its_table_disowns_is_left_out_and_counted(converted, column, cells):
    summary = converted(visits(**{column: cells}, time=[NOON, None, NOON, NOON]).to_csv())
    assert (users_of(summary), sum(summary.left_out.values()), summary.rejected, summary.rows_cut) == ("13", 2, {}, 0)
    assert [row[0] for row in rows(summary, "item")] == ["a", "b"] and f"by {column}" in str(summary)


@pytest.mark.parametrize(
    ("column", "cells", "sound"),
    [
        ("status", [1, 2, 1, 3], "1"),
        ("status", ["fertig", "storniert", "da", "weg"], "fertig/da"),
        ("is_active", [True, False, True, False], "true"),
    ],
)
def test_a_status_that_may_mean_either_is_asked_about(converted, column, cells, sound):
    table = visits(**{column: cells})
    with pytest.raises(UserError, match=f"--columns=status:{column}=.*--columns=status:$"):
        converted(table)
    assert users_of(converted(table, columns=f"status:{column}={sound}")) == "13"
    assert users_of(converted(table, columns="status:")) == "1234"


def test_a_status_that_people_wrote_is_not_asked_about(converted):
    table = pd.concat([visits()] * 10).assign(status=[f"Lunch number {n}!" for n in range(40)])
    assert converted(table).rows_kept == 40


def test_a_table_that_disowns_every_row_says_so(converted):
    with pytest.raises(UserError, match=r"Every row .* by status cancelled"):
        converted(visits(status="cancelled"))


def test_a_history_leaves_them_out_too():
    table = visits(status=["done", "cancelled", "done", "done"], time=[NOON + 2, NOON, NOON, NOON + 1])
    users, pois, times, _ = read_history(table, lambda pois: [parse_zone("UTC")] * len(pois))
    assert (users, pois, times.tolist()) == (["3", "4", "1"], list("bca"), [NOON, NOON + 1, NOON + 2])


def test_a_column_about_the_place_closes_it_and_keeps_the_visit(converted):
    summary = converted(visits(venue_deleted_at=["", "", "2024-01-01", ""], closed_at="2024-01-01 22:00"))
    assert (users_of(summary), [row[-1] for row in rows(summary, "item")]) == ("1234", ["", "true", ""])


def test_a_place_is_private_if_all_its_checkins_are(converted):
    table = visits(is_private=[True, False, True, True])
    assert [row[-1] for row in rows(converted(table), "item")] == ["", "private", "private"]
    listed = converted(table, pois=pd.DataFrame({"poi": ["b"]}))
    assert [row[-1] for row in rows(listed, "item")] == ["", "", "private"]


@pytest.mark.parametrize(
    "text",
    [
        "id,requester_id,addressee_id,created_at\n1,2,3,2024-01-15\n2,4,1,2024-01-15\n",
        "id,left_id,right_id,since\n1,2,3,2024-01-15\n2,4,1,2024-01-15\n",
        ",a,b\n0,2,3\n1,4,1\n",
        "followee_id,follower_id\n3,2\n1,4\n",
        "follower_id,followed_id,unfollowed_at\n2,3,\n1,2,2024-02-01\n4,1,\n",
        "f1a,2,3\nf2b,4,1\n",
        "2 3 1\n4 1 1\n",
        "2,3,accepted\n1,2,declined\n4,1,accepted\n",
        "2 3 4\n4 1 2\n2 3 1\n",
        'id,name,friends\n2,Ann,"[3, 9]"\n4,Bob,{1}\n',
        "user_id,friend_id,status\n2,3,accepted\n1,2,pending\n1,3,DECLINED\n4,1,accepted\n",
        "user_id,friend_id,status\n2,3,accepted\n1,2,accepted\n2,1,blocked\n4,1,accepted\n",
        "user_id,friend_id,accepted_at,deleted_at\n2,3,2024-01-01,\n1,2,,\n1,3,2024-01-01,2024-02-01\n4,1,2024-01-01,\n",
        '{"friendships": [{"id": 1, "from": 2, "to": 3}, {"id": 2, "from": 4, "to": 1}]}',
    ],
)
def test_friendships_are_those_that_the_table_means(converted, write, text):
    assert rows(converted(visits(), friends=write(text, "friends")), "net") == [("2", "3"), ("4", "1")]


def test_a_rows_id_does_not_stand_in_for_a_missing_user(converted, write):
    with pytest.raises(UserError, match="which two columns"):
        converted(visits(), friends=write("id,user_id\n1,2\n2,4\n", "friends"))


@pytest.mark.parametrize("header", ["", "lfd,wer,wen\n"])
def test_where_a_row_number_may_be_a_user_the_conversion_asks(converted, write, header):
    friends = write(header + "1,2,3\n2,4,1\n", "friends")
    with pytest.raises(UserError, match=r"--friend_columns=source:(2|wer),target:(3|wen)"):
        converted(visits(), friends=friends)
    summary = converted(visits(), friends=friends, friend_columns="source:2,target:3")
    assert rows(summary, "net") == [("2", "3"), ("4", "1")]
