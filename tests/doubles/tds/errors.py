"""Errors, with their severity and how much of a request they end."""

from enum import Enum, auto

SEVERITIES = {
    11: {3701, 4060},
    14: {2627, 18456},
    15: {102, 105, 109, 110, 111, 113, 119, 120, 121, 128, 131, 134, 137, 145, 156, 174, 179}
    | {195, 352, 1001, 1002, 1007, 1033, 1038, 1087, 4145, 10738},
    17: {40613},
}
# A failed conversion from text also rolls back the transaction.
CONVERSIONS = {235, 241, 245, 248, 295, 8114, 8169, 9400, 9402}


class Reach(Enum):
    STATEMENT = auto()
    SCOPE = auto()
    BATCH = auto()
    TRANSACTION = auto()


class SqlError(Exception):
    def __init__(self, number: int, message: str, reach: Reach = Reach.STATEMENT) -> None:
        super().__init__(message)
        self.number = number
        self.severity = next((s for s, numbers in SEVERITIES.items() if number in numbers), 16)
        self.state = 1
        self.procedure = ""
        self.reach = Reach.TRANSACTION if number in CONVERSIONS else reach


class ProtocolError(Exception):
    """A breach of TDS, after which the connection closes."""


class Cancelled(Exception):
    """The client sent ATTENTION."""


def unsupported(what: str) -> SqlError:
    return SqlError(40517, f"The test double does not implement {what}.", Reach.BATCH)
