import re
from collections import Counter

from harness import ROOT


def test_no_two_headers_define_one_class():
    """The linker would silently keep the inline functions of only one of them."""
    names = Counter()
    for header in ROOT.glob("*/**/*.h"):
        if not header.relative_to(ROOT).parts[0].startswith(("build", "tests")):
            text = header.read_text()
            space = "".join(re.findall(r"^namespace ([\w:]+) \{", text, re.MULTILINE)[:1])
            classes = re.findall(r"^(?:struct|class|enum class) (\w+)[^;\n]*\{", text, re.MULTILINE)
            names.update(f"{space}::{name}" for name in classes)
    assert names["dx::Tensor"] == 1
    assert [name for name, count in names.items() if count > 1] == []
