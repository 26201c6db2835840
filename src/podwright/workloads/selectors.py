"""Label selectors."""

import re
from collections.abc import Mapping

from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj
from podwright.model.text import quoted

_TERM = re.compile(
    r"\s*(?:(?P<absent>!)?(?P<key>[\w./-]+)|(?P<name>[\w./-]+)\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*))\s*"
)


def selects(selector: Obj, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector matches."""
    exact: Mapping[str, str] = selector.get("matchLabels") or {}
    return exact.items() <= labels.items() and all(
        _holds(each, labels) for each in selector.get("matchExpressions", ())
    )


def _holds(expression: Obj, labels: Mapping[str, str]) -> bool:
    present, listed = expression["key"] in labels, labels.get(expression["key"]) in expression.get("values", ())
    return {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}[expression["operator"]]


def parse_selector(text: str) -> Obj:
    """The LabelSelector for the value of -l, such as app=web,tier!=cache."""
    expressions = []
    for term in filter(None, text.split(",")):
        if not (match := _TERM.fullmatch(term)):
            raise PodwrightError(f"cannot read {quoted(term)} as a selector. Write KEY=VALUE, KEY!=VALUE, KEY or !KEY.")
        if match["key"]:
            expressions.append({"key": match["key"], "operator": "DoesNotExist" if match["absent"] else "Exists"})
        else:
            operator = "NotIn" if match["sign"] == "!=" else "In"
            expressions.append({"key": match["name"], "operator": operator, "values": [match["value"]]})
    return {"matchExpressions": expressions}
