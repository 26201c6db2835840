import ast
import re
from pathlib import Path

import podwright
from podwright.model import node

SOURCE = Path(podwright.__file__).parent


def written(tree):
    """The expressions that a module assigns to, or changes in place."""
    for each in ast.walk(tree):
        if isinstance(getattr(each, "ctx", None), ast.Store | ast.Del):
            yield each.value if isinstance(each, ast.Subscript) else each
        elif isinstance(each, ast.Attribute) and each.attr in ("update", "pop", "clear", "setdefault", "append"):
            yield each.value


def test_each_fact_is_written_by_one_module():
    writers = {name: set() for name in node.NodeFacts.__struct_fields__}
    for file in SOURCE.rglob("*.py"):
        if "NodeFacts" in (text := file.read_text()) or "facts." in text:
            for target in written(ast.parse(text)):
                if (match := re.search(r"facts\.(\w+)$", ast.unparse(target))) and match[1] in writers:
                    writers[match[1]].add(file.name)
    del writers["name"], writers["listeners"]
    assert {name: files for name, files in writers.items() if len(files) != 1} == {}
