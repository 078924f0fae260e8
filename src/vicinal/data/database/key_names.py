"""Judges by their names alone whether a column is an id, and whether it refers to a table."""

import re
from enum import IntEnum

from vicinal.data.database.names import row_words, singular, squeezed, words_of
from vicinal.data.database.schema import Key

_ID_ENDING = r"(id|uuid|guid|key|pk|fk|sk|code|sku|no|nr|num|number|ref|email)$"
_GENERIC_ID = re.compile(r"(id|uuid|guid|key|pk|code)")
_STAFF = {"employee", "staff", "agent", "rep", "salesperson", "worker", "user"}
_PEOPLE = {"user", "customer", "account", "member", "person", "client", "player", "trader"}
_STAFF_ROLES = {"rep", "agent", "manager", "supervisor", "boss", "assignee", "assigned", "clerk"}
_PEOPLE_ROLES = {
    *("author", "owner", "creator", "editor", "sender", "receiver", "recipient", "by"),
    *("buyer", "seller", "payer", "payee", "follower", "followee", "friend", "referrer"),
    *("rater", "ratee", "reviewer", "borrower", "lender", "host", "guest", "winner", "loser"),
}
_HIERARCHY_ROLES = {"parent", "manager", "supervisor", "boss", "reports", "reply", "referrer"}
_AMOUNTS = {"count", "total", "amount", "score", "age", "rank", "type", "num", "n"}
_ENDS = {"source", "target", "src", "dst", "from", "to", "origin", "destination", "dest"}


class Evidence(IntEnum):
    """The examples are of columns that may refer to customers."""

    NONE = 0
    END = 1  # It is source.
    ROLE = 2  # It is buyer_id.
    NEAR = 3  # It is cust_id, or in the same table, parent_id.
    SAME_NAME = 4  # It is email, which they have too.
    ENDS_WITH_PARENT = 5  # It is old_customer_id.
    IS_PARENT = 6  # It is customer_id.


def is_id_name(column: str) -> bool:
    return bool(re.search(_ID_ENDING, squeezed(column)))


def evidence_of(key: Key, is_primary: bool) -> Evidence:
    """Rate how strongly a column's name says that it refers to the parent."""
    (column,), (target,) = key.columns, key.parent_columns
    name = _without_initials(column)
    target_name = _without_initials(target)
    noun = "".join(row_words(key.parent))
    if noun and (is_primary or name.endswith(target_name)):
        stems = _stem(column), singular(name), singular(name.removesuffix(target_name))
        if noun in stems:
            return Evidence.IS_PARENT
        if any(each.endswith(noun) for each in stems) and not is_named_for(key.table, column):
            return Evidence.ENDS_WITH_PARENT
    if not _GENERIC_ID.fullmatch(target_name):
        is_for_parent = is_own_id(key.parent, target)
        if name == target_name or (is_for_parent and name.endswith(target_name)):
            return Evidence.ENDS_WITH_PARENT if is_for_parent else Evidence.SAME_NAME
    return _evidence_of_role(key) if noun else Evidence.NONE


def _evidence_of_role(key: Key) -> Evidence:
    (column,) = key.columns
    nouns = row_words(key.parent)
    stem = _stem(column)
    words = {*words_of(column), stem}
    if words & _AMOUNTS:
        return Evidence.NONE
    is_id = is_id_name(column)
    is_short_form = is_id and len(stem) > 3 and "".join(nouns).startswith(stem)
    if stem == nouns[-1] or is_short_form:
        return Evidence.NEAR
    if key.table == key.parent and words & _HIERARCHY_ROLES:
        return Evidence.NEAR
    roles = words if is_id else set(words_of(column)[-1:])
    if roles & _STAFF_ROLES and nouns[-1] in _STAFF:
        return Evidence.ROLE
    if roles & _PEOPLE_ROLES and nouns[-1] in _PEOPLE | _STAFF:
        return Evidence.ROLE
    return Evidence.END if stem in _ENDS and key.table != key.parent else Evidence.NONE


def _stem(column: str) -> str:
    """Return what a column such as movieId, id_movie or movie2 is named for."""
    name = re.sub(_ID_ENDING, "", _without_initials(column))
    return singular(re.sub(r"^(id|fk)(?=...)|\d+$", "", name))


def _without_initials(column: str) -> str:
    """Some schemas begin each column with its table's initial, as in o_custkey."""
    return squeezed(re.sub(r"^[A-Za-z]_(?=...)", "", column))


def is_named_for(table: str, column: str) -> bool:
    """Say whether a column's name is the table's whole name, with a word such as id."""
    is_id = bool(re.search(f"^id|{_ID_ENDING}", squeezed(column)))
    return is_id and _stem(column) == "".join(row_words(table))


def is_own_id(table: str, column: str) -> bool:
    is_generic = _without_initials(column) in ("id", "uuid", "guid", "pk")
    return is_generic or any(is_named_for(each, column) for each in (table, *row_words(table)[-1:]))
